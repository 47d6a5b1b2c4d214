#include "server/http/request_parser.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

namespace gyre {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using boost::beast::string_view;

constexpr std::size_t kMaxIdleBodyBytes = std::size_t{64} << 10;

// A proxy may send the whole URL.
std::string_view without_authority(std::string_view target) {
  const std::size_t scheme_end = target.starts_with('/') ? target.npos : target.find("://");
  if (scheme_end == target.npos) return target;
  return target.substr(std::min(target.find('/', scheme_end + 3), target.size()));
}

class BeastParser final : public http::basic_parser<true> {
 public:
  explicit BeastParser(HttpRequest& request) : request_{request} {
    header_limit(RequestParser::kMaxHeadBytes);
    body_limit(std::numeric_limits<std::uint64_t>::max());  // The route is not known yet.
  }

 private:
  void on_request_impl(http::verb, string_view method, string_view target, int version,
                       error_code&) override {
    const std::string_view local = without_authority(target);
    const std::size_t mark = std::min(local.find('?'), local.size());
    request_.method = method;
    request_.path = percent_decode(local.substr(0, mark));
    request_.query = local.substr(std::min(mark + 1, local.size()));
    request_.http_1_0 = version < 11;
  }

  void on_field_impl(http::field, string_view name, string_view value, error_code&) override {
    if (!in_body_) request_.headers.add(name, value);  // A trailer must not pass for a header.
  }

  void on_header_impl(error_code&) override { in_body_ = true; }

  std::size_t on_body_impl(string_view bytes, error_code&) override {
    request_.body += bytes;
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, string_view bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, string_view, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  HttpRequest& request_;
  bool in_body_ = false;
};

}  // namespace

struct RequestParser::State {
  // Both are good for one request.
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
    const std::string_view offer = window.offer(parser, input);
    if (offer.empty()) return Step::need_more;
    const bool had_head = parser.is_header_done();
    error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(offer.data(), offer.size()), error);
    window.advance(used);
    input.remove_prefix(used);

    if (error == http::error::need_more && !window.is_full(input.size())) return Step::need_more;
    if (error == http::error::need_more || error == http::error::header_limit) {
      return fail(431, "the header is too long");
    }
    if (error == http::error::body_limit) return fail(413, "the body is too long");
    if (error) return fail(400, error.message());
    if (had_head || !parser.is_header_done()) continue;

    // Beast looks only for a last "chunked". With none, the body would be read as the next request,
    // and after another coding, as if it had none.
    if (request_.headers.list("Transfer-Encoding").size() > (parser.chunked() ? 1U : 0U)) {
      return fail(501, "the only Transfer-Encoding is chunked");
    }
    return Step::head;
  }
  return Step::request;
}

bool RequestParser::limit_body(std::size_t max_bytes) {
  state_->parser->body_limit(max_bytes);
  if (state_->parser->content_length().value_or(0) <= max_bytes) return true;
  fail(413, "the body is too long");
  return false;
}

bool RequestParser::has_body() const { return !state_->parser->is_done(); }
bool RequestParser::keep_alive() const { return state_->parser->keep_alive(); }

void RequestParser::reset() {
  state_->parser.emplace(request_);
  state_->window = {};
  request_.method.clear();
  request_.path.clear();
  request_.headers.clear();
  request_.body.clear();
  if (request_.body.capacity() > kMaxIdleBodyBytes) request_.body.shrink_to_fit();
}

RequestParser::Step RequestParser::fail(int status, std::string reason) {
  failure_ = {status, std::move(reason)};
  return Step::failed;
}

}  // namespace gyre
