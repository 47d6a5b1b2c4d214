#include "tests/fuzz/transcript.hpp"

#include <zlib.h>

#include <array>
#include <optional>
#include <string>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "tests/fuzz/targets.hpp"
#include "util/utf8.hpp"

namespace gyre::fuzz {
namespace {

constexpr std::string_view kStatusLineStart = "HTTP/1.1 ";

struct Truncated {};

std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) throw Truncated{};
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string_view take_terminated(std::string_view& bytes, std::string_view end) {
  if (bytes.find(end) == std::string_view::npos) throw Truncated{};
  return take_part(bytes, end);
}

std::size_t take_big_endian(std::string_view& bytes, std::size_t count) {
  std::size_t number = 0;
  for (const char c : take_bytes(bytes, count))
    number = number << 8 | static_cast<unsigned char>(c);
  return number;
}

void check_replies(proto::Format format, std::string_view bytes) {
  proto::ReplyReader reader{format, bytes};
  proto::Reply reply;
  while (reader.next(reply) == proto::ReadStatus::message) continue;
  require(reader.error().cause.empty(), "replies can be read", bytes);
  while (format == proto::Format::json && !bytes.empty()) {
    const std::string_view line = take_part(bytes, "\n");
    require(proto::is_json(line), "each line is JSON", line);
  }
}

std::string inflated(std::string message) {
  message.append("\0\0\xff\xff", 4);
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(message.data()),
                  .avail_in = static_cast<uInt>(message.size())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  std::string text;
  for (std::array<char, 4096> block{}; status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_SYNC_FLUSH);
    text.append(block.data(), block.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  require(status == Z_BUF_ERROR || status == Z_STREAM_END, "a compressed message inflates");
  return text;
}

void check_close_payload(std::string_view payload) {
  if (payload.empty()) return;
  const std::size_t status = take_big_endian(payload, 2);
  const bool defined = status >= 1000 && status <= 1014 && (status < 1004 || status > 1006);
  require(defined || (status >= 3000 && status <= 4999), "a close status is one that may be sent",
          std::to_string(status));
  require(is_utf8(payload), "a close reason is UTF-8", payload);
}

void check_frames(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t first = take_big_endian(bytes, 1);
    std::size_t size = take_big_endian(bytes, 1);
    require(size <= 127, "a server's frame is not masked");
    if (size >= 126) size = take_big_endian(bytes, size == 126 ? 2 : 8);
    std::string payload{take_bytes(bytes, size)};

    if (first >= 0x88 && first <= 0x8A) {
      require(size <= 125, "a control frame is short");
      if (first != 0x88) continue;
      check_close_payload(payload);
      require(bytes.empty(), "nothing follows a close frame", bytes);
    } else {
      constexpr std::size_t kCompressed = 0x40;
      const std::size_t kind = first & ~kCompressed;
      require(kind == 0x81 || kind == 0x82, "a frame is a whole message", std::to_string(first));
      check_replies(kind == 0x81 ? proto::Format::json : proto::Format::protobuf,
                    kind == first ? payload : inflated(payload));
    }
  }
}

std::optional<std::string_view> header_in(std::string_view head, const std::string& name) {
  const std::size_t start = head.find("\r\n" + name + ": ");
  if (start == std::string_view::npos) return std::nullopt;
  head.remove_prefix(start + name.size() + 4);
  return take_part(head, "\r\n");
}

std::string unchunked(std::string_view bytes) {
  std::string body;
  while (!bytes.empty()) {
    const std::size_t size = std::stoul(std::string{take_terminated(bytes, "\r\n")}, nullptr, 16);
    body += take_bytes(bytes, size);
    require(take_bytes(bytes, 2) == "\r\n", "a chunk is as long as it says");
    require(size > 0 || bytes.empty(), "nothing follows the last chunk", bytes);
  }
  return body;
}

void check_stream(std::string_view type, std::string_view body) {
  if (body.empty()) return;
  if (type == "application/octet-stream") return check_replies(proto::Format::protobuf, body);
  const std::string_view opening = type.starts_with("text/event-stream") ? "data: " : "";
  while (!body.empty()) {
    const std::string_view line = take_terminated(body, "\n");
    if (line.empty() || line == "\r") continue;
    require(line.starts_with(opening), "an event is data", line);
    check_replies(proto::Format::json, line.substr(opening.size()));
  }
}

void check_responses(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view head = take_terminated(bytes, "\r\n\r\n");
    require(head.starts_with(kStatusLineStart), "a response has a status line", head);
    const std::string_view status = head.substr(kStatusLineStart.size(), 3);
    const std::string_view type = header_in(head, "Content-Type").value_or("");
    if (status == "101") return check_frames(bytes);
    if (status == "100" || status == "204") continue;
    if (header_in(head, "Transfer-Encoding")) return check_stream(type, unchunked(bytes));

    const auto length = header_in(head, "Content-Length");
    if (!length) return check_stream(type, bytes);
    if (bytes.empty() || bytes.starts_with(kStatusLineStart)) continue;  // It may answer a HEAD.
    const std::string_view body = take_bytes(bytes, std::stoul(std::string{*length}));
    if (type.starts_with("application/json")) check_json_body(body);
  }
}

}  // namespace

void check_transcript(std::string_view bytes, bool may_be_truncated) try {
  check_responses(bytes);
} catch (const Truncated&) {
  require(may_be_truncated, "a peer that reads is sent whole messages", bytes);
}

void check_json_body(std::string_view body) {
  proto::JsonReader json{body};
  while (json.skip() && !json.at_end()) continue;
  require(json.ok() && is_utf8(body), "a body is JSON", body);
}

}  // namespace gyre::fuzz
