#include "server/http/request_parser.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>

#include "server/http/origin.hpp"
#include "util/percent_decoding.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using boost::beast::iequals;
using boost::beast::string_view;

using Failure = RequestParser::Failure;

// Beast would join the lines. A proxy in front may have read them as two fields instead.
bool has_folded_line(std::string_view lines) {
  return lines.find("\n ") != lines.npos || lines.find("\n\t") != lines.npos;
}

bool is_control(unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }

// RFC 9112, 6.1 and 6.3. Refuses a request if a proxy in front could disagree about where it ends
// (request smuggling).
std::optional<Failure> check_transfer_encoding(const HttpRequest& request, bool is_chunked) {
  const HttpHeaders& headers = request.headers;
  if (headers.count("Transfer-Encoding") == 0) return std::nullopt;
  if (request.http_1_0) return Failure{400, "HTTP/1.0 has no Transfer-Encoding"};
  if (headers.count("Content-Length") > 0) {
    return Failure{400, "it has both Transfer-Encoding and Content-Length"};
  }
  const std::vector<std::string_view> codings = headers.list("Transfer-Encoding");
  if (!is_chunked || !iequals(codings.back(), "chunked")) {
    return Failure{400, "its Transfer-Encoding does not end with chunked"};
  }
  if (codings.size() > 1) return Failure{501, "the only Transfer-Encoding is chunked"};
  return std::nullopt;
}

/// Fills a request from Beast's callbacks, and adds the rules of RFC 9112 that Beast leaves out.
/// A request that breaks one of those sets `failure`.
class BeastParser final : public http::basic_parser<true> {
 public:
  BeastParser(HttpRequest& request, Failure& failure) : request_{request}, failure_{failure} {
    header_limit(RequestParser::kMaxHeadBytes);
    body_limit(std::numeric_limits<std::uint64_t>::max());  // The route is not known yet.
  }

 private:
  void refuse(Failure violation, error_code& error) {
    failure_ = std::move(violation);
    error = http::error::bad_value;
  }

  void on_request_impl(http::verb, string_view method, string_view target, int version,
                       error_code& error) override {
    request_.method = method;
    request_.http_1_0 = version < 11;

    std::string_view local = target;
    if (!local.starts_with('/') && local != "*") {
      std::string_view authority = origin_of(local);
      local.remove_prefix(authority.size());
      const std::string_view scheme = take_until("://", authority);
      const bool is_http = iequals(scheme, "http") || iequals(scheme, "https") ||
                           iequals(scheme, "ws") || iequals(scheme, "wss");
      if (!is_http || !is_authority(authority) || host_of(authority).empty()) {
        return refuse({400, "its target is neither a path nor an HTTP URL"}, error);
      }
      // The host in the URL takes the place of the Host header (RFC 9112, 3.2.2).
      request_.headers.add("Host", authority);
      target_has_host_ = true;
    }
    const std::string_view path = take_until("?", local);
    request_.path = path.empty() ? "/" : percent_decode(path);
    request_.query = local;
  }

  void on_field_impl(http::field field, string_view name, string_view value,
                     error_code& error) override {
    if (in_body_) return;  // Trailers are ignored, so that they cannot pose as headers.

    // If one of these is repeated, a proxy in front may have checked a different copy than we use.
    const auto refuse_repeat = [&](bool& seen) {
      if (!std::exchange(seen, true)) return;
      refuse({400, "it has more than one " + std::string{to_string(field)} + " header"}, error);
    };
    if (field == http::field::origin) refuse_repeat(has_origin_);
    if (field == http::field::authorization) refuse_repeat(has_authorization_);
    if (field == http::field::host) {
      refuse_repeat(has_host_);
      if (!is_authority(value)) refuse({400, "its Host header is not a host and port"}, error);
      if (target_has_host_) return;
    }
    request_.headers.add(name, value);
  }

  void on_header_impl(error_code& error) override {
    in_body_ = true;
    if (!has_host_ && !request_.http_1_0) {
      return refuse({400, "it has no Host header, which HTTP/1.1 requires"}, error);
    }
    if (auto violation = check_transfer_encoding(request_, chunked())) {
      refuse(std::move(*violation), error);
    }
  }

  void on_chunk_header_impl(std::uint64_t, string_view extensions, error_code& error) override {
    // Beast takes any byte between quotes, also a line feed, at which a proxy may end the line.
    if (std::ranges::any_of(extensions, is_control)) {
      return refuse({400, "a chunk extension has a control character"}, error);
    }
    extension_bytes_ += extensions.size();
    if (extension_bytes_ > RequestParser::kMaxHeadBytes) {
      refuse({431, "its chunk extensions are too long"}, error);
    }
  }

  std::size_t on_body_impl(string_view bytes, error_code&) override {
    request_.body += bytes;
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, string_view bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, string_view, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  HttpRequest& request_;
  Failure& failure_;
  std::size_t extension_bytes_ = 0;
  bool target_has_host_ = false;
  bool has_host_ = false;
  bool has_origin_ = false;
  bool has_authorization_ = false;
  bool in_body_ = false;
};

}  // namespace

struct RequestParser::State {
  // Both are replaced for each request.
  std::optional<BeastParser> parser;
  ParserWindow window;
};

RequestParser::RequestParser(HttpRequest& request)
    : request_{request}, state_{std::make_unique<State>()} {
  reset();
}

RequestParser::~RequestParser() = default;

RequestParser::Step RequestParser::parse(std::string_view& input) {
  BeastParser& parser = *state_->parser;
  ParserWindow& window = state_->window;
  // Some clients end a body with a line break that its length leaves out.
  while (!parser.got_some() && (input.starts_with('\r') || input.starts_with('\n'))) {
    input.remove_prefix(1);
  }

  while (!parser.is_done()) {
    const std::string_view visible = window.visible_part(parser, input);
    if (visible.empty()) return Step::need_more;
    const bool had_head = parser.is_header_done();
    error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(visible.data(), visible.size()), error);
    window.advance(used);
    input.remove_prefix(used);

    if (failure_.status != 0) return Step::failed;
    if (!had_head && has_folded_line(visible.substr(0, used))) {
      return fail(400, "a header continues on a second line");
    }
    if (error == http::error::need_more && !window.is_full(input.size())) return Step::need_more;
    if (error == http::error::need_more || error == http::error::header_limit) {
      const bool in_request_line = request_.method.empty() && visible.find('\n') == visible.npos;
      return in_request_line ? fail(414, "the request line is too long")
                             : fail(431, "the header is too long");
    }
    if (error == http::error::body_limit) return fail(413, "the body is too long");
    if (error) return fail(400, error.message());
    if (!had_head && parser.is_header_done()) return Step::head;
  }
  return Step::request;
}

bool RequestParser::limit_body(std::size_t max_bytes) {
  state_->parser->body_limit(max_bytes);
  if (declared_length() <= max_bytes) return true;
  fail(413, "the body is too long");
  return false;
}

bool RequestParser::has_body() const { return !state_->parser->is_done(); }
std::size_t RequestParser::declared_length() const {
  return state_->parser->content_length().value_or(0);
}
bool RequestParser::keep_alive() const { return state_->parser->keep_alive(); }

void RequestParser::reset() {
  state_->parser.emplace(request_, failure_);
  failure_ = {};
  state_->window = {};
  request_.method.clear();
  request_.path.clear();
  request_.headers.clear();
  request_.body.clear();
}

RequestParser::Step RequestParser::fail(int status, std::string reason) {
  failure_ = {status, std::move(reason)};
  return Step::failed;
}

}  // namespace gyre
