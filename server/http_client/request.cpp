#include "server/http_client/request.hpp"

#include <algorithm>
#include <array>

#include <boost/beast/core/string.hpp>

#include "util/base64.hpp"
#include "util/url.hpp"

namespace gyre {
namespace {

namespace urls = boost::urls;
using boost::beast::iequals;

bool is_secure(const urls::url_view_base& url) { return url.scheme_id() == urls::scheme::https; }

std::uint16_t port_of(const urls::url_view_base& url) {
  if (!url.port().empty()) return url.port_number();
  return is_secure(url) ? 443 : 80;
}

std::optional<urls::url> parse_http_url(std::string_view text) {
  auto url = parse_url(text);
  if (!url || (url->scheme_id() != urls::scheme::http && !is_secure(*url))) return std::nullopt;
  // An escape in the host could hide a NUL, at which the resolver and OpenSSL would stop reading.
  const std::string_view host = url->encoded_host();
  if (host.empty() || host.find('%') != std::string_view::npos) return std::nullopt;
  if (port_of(*url) == 0) return std::nullopt;
  // Boost.URL 1.81 takes whatever follows the host or the port's digits for the path.
  if (!url->encoded_path().empty() && !url->encoded_path().starts_with('/')) return std::nullopt;
  return url;
}

bool is_token(std::string_view text) {
  constexpr std::string_view kSeparators = "\"(),/:;<=>?@[\\]{}";
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return c > ' ' && c <= '~' && kSeparators.find(c) == std::string_view::npos;
  });
}

bool is_header_value(std::string_view text) {
  return std::ranges::none_of(text,
                              [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

bool is_framing_header(const std::string& name) {
  constexpr std::array kNames{"host", "connection", "content-length", "transfer-encoding"};
  return std::ranges::any_of(kNames, [&](const char* own) { return iequals(name, own); });
}

bool has_header(const HttpClient::Request& request, const char* name) {
  return std::ranges::any_of(request.headers,
                             [name](const auto& header) { return iequals(header.first, name); });
}

void append_header(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

}  // namespace

std::string_view HttpClient::Response::header(const char* name) const {
  const auto found = std::ranges::find_if(
      headers, [name](const auto& entry) { return iequals(entry.first, name); });
  return found == headers.end() ? std::string_view{} : found->second;
}

bool is_http_url(std::string_view url) { return parse_http_url(url).has_value(); }

std::string redact_url(std::string_view url) {
  const auto parsed = parse_http_url(url);
  // In a malformed URL, any part could be the password.
  if (!parsed) return "(malformed URL)";
  std::string out{parsed->scheme()};
  return out.append("://").append(parsed->encoded_host_and_port()).append(parsed->encoded_path());
}

Expected<PreparedRequest, HttpClient::Error> prepare_request(const HttpClient::Request& request) {
  const auto url = parse_http_url(request.url);
  if (!url) return HttpClient::Error{"the URL is not a valid http or https one"};
  if (!is_token(request.method)) return HttpClient::Error{"the method is not valid"};

  std::string out = request.method + ' ';
  if (url->encoded_path().empty()) out += '/';
  out.append(url->encoded_target()).append(" HTTP/1.1\r\n");
  append_header(out, "Host", url->encoded_host_and_port());
  // Common firewalls block a request that has no User-Agent.
  if (!has_header(request, "user-agent")) append_header(out, "User-Agent", "gyre");
  if (url->has_userinfo() && !has_header(request, "authorization")) {
    const std::string credentials = url->user() + ':' + url->password();
    append_header(out, "Authorization", "Basic " + base64_encode(credentials));
  }
  if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD")) {
    append_header(out, "Content-Length", std::to_string(request.body.size()));
  }
  for (const auto& [name, value] : request.headers) {
    if (!is_token(name)) return HttpClient::Error{"a header's name is not valid"};
    if (is_framing_header(name)) continue;
    if (!is_header_value(value)) {
      return HttpClient::Error{"header " + name + " holds a control character"};
    }
    append_header(out, name, value);
  }
  out.append("\r\n").append(request.body);

  const bool secure = is_secure(*url);
  return PreparedRequest{
      {secure, url->host_address(), port_of(*url), secure ? request.tls : nullptr}, std::move(out)};
}

bool may_follow_redirect(const HttpClient::Request& request, int status) {
  const bool keeps_method =
      status == 307 || status == 308 || request.method == "GET" || request.method == "HEAD";
  return request.follow_redirects && keeps_method;
}

std::optional<HttpClient::Error> redirect_request(HttpClient::Request& request,
                                                  std::string_view location) {
  const auto from = parse_http_url(request.url);
  const auto reference = parse_url(location);
  urls::url to;
  if (!from || !reference || !urls::resolve(*from, *reference, to) || !is_http_url(to.buffer())) {
    return HttpClient::Error{"the location is not a valid http or https URL"};
  }
  if (is_secure(*from) && !is_secure(to)) return HttpClient::Error{"refused to leave HTTPS"};

  const bool same_host = from->host_address() == to.host_address();
  const bool same_port = from->scheme_id() == to.scheme_id() && port_of(*from) == port_of(to);
  const bool upgraded = is_secure(to) && port_of(*from) == 80 && port_of(to) == 443;
  if (!same_host || !(same_port || upgraded)) {
    std::erase_if(request.headers,
                  [](const auto& header) { return !iequals(header.first, "content-type"); });
  }
  if (!same_host) request.tls = nullptr;
  request.url = to.buffer();
  return std::nullopt;
}

}  // namespace gyre
