#include "server/http_client/reply.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>
#include <utility>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "server/http/parser_window.hpp"
#include "server/http_client/reply_head.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::size_t kReadSize = 16 * 1024;

// If the backend closes an idle connection just as a request is sent, that request is lost and
// cannot be retried. So we close first. Many servers close after five seconds, and some announce
// their timeout in Keep-Alive.
constexpr Duration kDefaultIdleTime = std::chrono::seconds{4};
constexpr Duration kMaxIdleTime = std::chrono::seconds{60};

Duration idle_time(std::string_view keep_alive) {
  take_until("timeout=", keep_alive);
  unsigned seconds = 0;
  if (std::from_chars(keep_alive.begin(), keep_alive.end(), seconds).ec != std::errc{}) {
    return kDefaultIdleTime;
  }
  return std::min(Duration{std::chrono::seconds{seconds}} / 4 * 3, kMaxIdleTime);
}

bool is_redirect(unsigned status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

HttpClient::Error body_too_large(std::size_t max_bytes) {
  return {"the body is larger than " + std::to_string(max_bytes) + " bytes", true};
}

Expected<std::string, HttpClient::Error> gunzip(std::string& compressed, std::size_t max_bytes) {
  constexpr int kGzipFormat = 16 + MAX_WBITS;
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_in = static_cast<uInt>(compressed.size());
  std::string body;
  int status = inflateInit2(&stream, kGzipFormat);
  while (status == Z_OK && body.size() <= max_bytes) {
    std::array<char, kReadSize> piece{};
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    body.append(piece.data(), piece.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  if (body.size() > max_bytes) return body_too_large(max_bytes);
  if (status != Z_STREAM_END) return HttpClient::Error{"the body is not valid gzip"};
  return body;
}

}  // namespace

struct HttpReplyParser::Parser {
  void expect_reply() {
    beast.emplace();
    head = {};
    window = {};
    beast->header_limit(ParserWindow::kBytes);
    // The limit is applied later: only the head tells whether the body is wanted.
    beast->body_limit(std::numeric_limits<std::uint64_t>::max());
    beast->skip(is_head_request);
  }

  std::string_view unread() const {
    return {static_cast<const char*>(input.data().data()), input.size()};
  }

  error_code parse_head() {
    input.consume(head.read(unread()));
    if (head.is_too_long()) return http::error::header_limit;
    if (!head.is_complete()) return http::error::need_more;
    error_code error;
    beast->put(boost::asio::buffer(head.text()), error);
    if (error == http::error::need_more) return http::error::bad_version;  // No more will come.
    const bool is_interim = beast->is_done() && beast->get().result_int() < 200;
    if (is_interim) expect_reply();
    return error;
  }

  error_code parse_body() {
    const std::string_view visible = window.visible_part(*beast, unread());
    if (visible.empty()) return http::error::need_more;
    error_code error;
    const std::size_t used = beast->put(boost::asio::buffer(visible.data(), visible.size()), error);
    window.advance(used);
    input.consume(used);
    return error;
  }

  error_code parse() {
    error_code error;
    while (!error && !beast->is_done() && !is_too_large()) {
      error = beast->is_header_done() ? parse_body() : parse_head();
    }
    if (error != http::error::need_more) return error;
    return window.is_full(input.size()) ? error_code{http::error::header_limit} : error_code{};
  }

  error_code finish() {
    error_code error;
    if (beast->is_header_done()) beast->put_eof(error);
    return error;
  }

  bool is_too_large() const {
    if (!beast->is_header_done()) return false;
    const std::uint64_t declared = beast->is_done() ? 0 : beast->content_length().value_or(0);
    return std::max<std::uint64_t>(declared, beast->get().body().size()) > max_body_size;
  }

  std::string_view location() const {
    if (!is_redirect(beast->get().result_int())) return {};
    return beast->get()[http::field::location];
  }

  bool head_is_enough() const {
    return beast->is_header_done() &&
           (!location().empty() || (skip_error_body && beast->get().result_int() != 200));
  }

  bool is_head_request;
  bool skip_error_body;
  std::size_t max_body_size;
  boost::beast::flat_buffer input;
  std::optional<http::response_parser<http::string_body>> beast;
  ReplyHead head;
  ParserWindow window;
};

HttpReplyParser::HttpReplyParser(const HttpClient::Request& request)
    : parser_{
          new Parser{request.method == "HEAD", request.skip_error_body, request.max_body_size}} {
  parser_->expect_reply();
}

HttpReplyParser::~HttpReplyParser() = default;

std::span<char> HttpReplyParser::prepare() {
  return {static_cast<char*>(parser_->input.prepare(kReadSize).data()), kReadSize};
}

HttpReplyParser::Result HttpReplyParser::commit(std::size_t size) {
  parser_->input.commit(size);
  // An unwanted body is parsed as far as it arrived with the head. If that is the whole body, the
  // connection can be reused.
  const error_code error = size == 0 ? parser_->finish() : parser_->parse();
  if (parser_->head_is_enough()) return Progress::done;
  if (parser_->is_too_large()) return body_too_large(parser_->max_body_size);
  if (size == 0 && !parser_->beast->is_done())
    return HttpClient::Error{"the connection was closed"};
  if (error) return HttpClient::Error{error.message()};
  return parser_->beast->is_done() ? Progress::done : Progress::need_more;
}

std::size_t HttpReplyParser::body_size() const { return parser_->beast->get().body().size(); }

int HttpReplyParser::status() const {
  const auto& beast = *parser_->beast;
  return beast.is_header_done() ? static_cast<int>(beast.get().result_int()) : 0;
}

std::string HttpReplyParser::take_body() { return std::exchange(parser_->beast->get().body(), {}); }

std::string_view HttpReplyParser::location() const { return parser_->location(); }

Duration HttpReplyParser::keep_alive() const {
  const auto& beast = *parser_->beast;
  // Bytes past the reply's end would be taken for the start of the next.
  if (!beast.is_done() || !beast.keep_alive() || parser_->input.size() > 0) return {};
  // The framing of such a reply counts as faulty (RFC 9112, 6.1).
  if (beast.get().version() < 11 && beast.chunked()) return {};
  return idle_time(beast.get()[http::field::keep_alive]);
}

// Gyre does not ask for compression, but a file in an object store is served as it was stored.
bool HttpReplyParser::is_compressed() const {
  return !parser_->head_is_enough() && body_size() > 0 &&
         lower(parser_->beast->get()[http::field::content_encoding]) == "gzip";
}

HttpClient::Result HttpReplyParser::take() {
  auto& reply = parser_->beast->get();
  HttpClient::Response response{.status = static_cast<int>(reply.result_int())};
  if (is_compressed()) {
    auto decoded = gunzip(reply.body(), parser_->max_body_size);
    if (!decoded) return std::move(decoded.error());
    response.body = std::move(*decoded);
  } else if (!parser_->head_is_enough()) {
    response.body = std::move(reply.body());
  }
  for (const auto& field : reply) response.headers.emplace_back(field.name_string(), field.value());
  return response;
}

}  // namespace gyre
