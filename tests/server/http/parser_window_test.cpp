// The bounds of requests and replies, however their bytes are cut into pieces.

#include "server/http/parser_window.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "server/http/request_parser.hpp"
#include "server/http_client/reply.hpp"
#include "server/http_client/reply_head.hpp"

namespace gyre::testing {
namespace {

enum class Parsed { whole, unfinished, too_long, refused };

Parsed read_request(std::string_view bytes, std::size_t piece) {
  HttpRequest request;
  RequestParser parser{request};
  std::string_view input = bytes.substr(0, 0);
  for (std::size_t sent = 0; sent < bytes.size(); sent += piece) {
    input = {input.data(), input.size() + std::min(piece, bytes.size() - sent)};
    RequestParser::Step step = parser.parse(input);
    if (step == RequestParser::Step::head) step = parser.parse(input);
    if (step == RequestParser::Step::request) return Parsed::whole;
    if (step != RequestParser::Step::failed) continue;
    return parser.failure().status == 431 ? Parsed::too_long : Parsed::refused;
  }
  return Parsed::unfinished;
}

Parsed read_reply(std::string_view bytes, std::size_t piece) {
  HttpReplyParser parser{{.max_body_size = 1024}};
  while (!bytes.empty()) {
    const std::span<char> room = parser.prepare();
    const std::size_t size = bytes.copy(room.data(), std::min(piece, room.size()));
    bytes.remove_prefix(size);
    const HttpReplyParser::Result result = parser.commit(size);
    if (result && *result == HttpReplyParser::Progress::done) return Parsed::whole;
    if (result) continue;
    return result.error().message == "header limit exceeded" ? Parsed::too_long : Parsed::refused;
  }
  return Parsed::unfinished;
}

struct MessageKind {
  std::string start_line;
  Parsed (*read)(std::string_view bytes, std::size_t piece);
  std::size_t max_head_bytes;
};

const std::vector<MessageKind> kMessageKinds{
    {"POST / HTTP/1.1\r\nHost: gyre\r\n", read_request, ParserWindow::kBytes},
    {"HTTP/1.1 200 OK\r\n", read_reply, ReplyHead::kMaxBytes}};
constexpr std::string_view kChunkedField = "Transfer-Encoding: chunked\r\n\r\n";

/// A head of `size` bytes, nearly all of them in fields of 16 bytes.
std::string head_of_size(const MessageKind& kind, std::size_t size) {
  std::string head = kind.start_line + "Content-Length:             0\r\n";
  while (head.size() + 32 < size) head += "A: 01234567890\r\n";
  head += "B: ";
  head.resize(size - 4, 'b');
  return head + "\r\n\r\n";
}

TEST(ParserWindow, HeadHasOneBoundInPiecesOfAnySize) {
  for (const MessageKind& kind : kMessageKinds) {
    const std::string largest = head_of_size(kind, kind.max_head_bytes);
    const std::string larger = head_of_size(kind, kind.max_head_bytes + 1);
    for (const std::size_t piece : {1U, 16U, 17U, 49U, 1000U, 60'000U, 100'000U}) {
      EXPECT_EQ(kind.read(largest, piece), Parsed::whole) << kind.start_line << piece;
      EXPECT_EQ(kind.read(larger, piece), Parsed::too_long) << kind.start_line << piece;
    }
  }
}

TEST(ParserWindow, TrailersAreBoundedEvenIfTheirEndHasCome) {
  for (const MessageKind& kind : kMessageKinds) {
    const auto with_trailer = [&](std::size_t size) {
      return (kind.start_line + std::string{kChunkedField})
          .append("0\r\nA: ")
          .append(size, 'a')
          .append("\r\n\r\n");
    };
    EXPECT_EQ(kind.read(with_trailer(65'000), 15'000), Parsed::whole);
    EXPECT_EQ(kind.read(with_trailer(70'000), 15'000), Parsed::too_long);
  }
}

TEST(ParserWindow, BodyOfNoChunksMayComeByteByByte) {
  for (const MessageKind& kind : kMessageKinds) {
    const std::string head = kind.start_line + std::string{kChunkedField};
    EXPECT_EQ(kind.read(head + "0\r\n\r\n", 1), Parsed::whole);
    EXPECT_EQ(kind.read(head + "3\r\n0\r\n\r\n0\r\n\r\n", 1), Parsed::whole);
  }
}

TEST(RequestParser, CodingBesideChunkedIsRefused) {
  for (const std::string codings :
       {"gzip", "gzip, chunked", "gzip\r\nTransfer-Encoding: chunked"}) {
    EXPECT_EQ(read_request("POST / HTTP/1.1\r\nHost: gyre\r\nTransfer-Encoding: " + codings +
                               "\r\n\r\n0\r\n\r\n",
                           100),
              Parsed::refused)
        << codings;
  }
}

}  // namespace
}  // namespace gyre::testing
