#include "server/http/origin.hpp"

#include <algorithm>
#include <string>

#include <boost/url/grammar/digit_chars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "server/net/socket.hpp"
#include "util/networks.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::string_view kSchemeEnd = "://";

// The characters of a reg-name in RFC 3986.
constexpr auto kHostCharacters = boost::urls::unreserved_chars + "%!$&'()*+,;=";

bool is_ipv6_literal(std::string_view host) {
  if (!host.starts_with('[') || !host.ends_with(']')) return false;
  std::string_view zone = host.substr(1, host.size() - 2);
  const std::string_view address = take_until("%", zone);
  return address.find(':') != address.npos && is_ip_address(address) &&
         std::ranges::all_of(zone, kHostCharacters);
}

std::string_view without_scheme(std::string_view url) {
  const std::size_t end = url.find(kSchemeEnd);
  return end == std::string_view::npos ? url : url.substr(end + kSchemeEnd.size());
}

std::string_view without_port(std::string_view authority) {
  const std::size_t address_end = authority.starts_with('[') ? authority.find(']') : 0;
  return authority.substr(0, authority.find(':', address_end));
}

bool is_encrypted(const HttpRequest& request) {
  return request.socket != nullptr && request.socket->is_encrypted();
}

bool came_over_tls(const HttpRequest& request) {
  return is_encrypted(request) || request.headers.list_contains("X-Forwarded-Proto", "https");
}

}  // namespace

bool is_authority(std::string_view text) {
  const std::string_view host = without_port(text);
  const std::string_view port = text.substr(std::min(host.size() + 1, text.size()));
  return (std::ranges::all_of(host, kHostCharacters) || is_ipv6_literal(host)) &&
         std::ranges::all_of(port, boost::urls::grammar::digit_chars);
}

std::string_view origin_of(std::string_view url) {
  const std::size_t authority_start = url.size() - without_scheme(url).size();
  return url.substr(0, url.find_first_of("/?#", authority_start));
}

std::string_view host_of(std::string_view origin_or_authority) {
  return without_port(without_scheme(origin_or_authority));
}

bool is_address_or_localhost(std::string_view host) {
  const std::string name = lower(host);
  return name == "localhost" || name.ends_with(".localhost") || is_ip_address(host) ||
         is_ipv6_literal(host);
}

bool is_same_origin(const HttpRequest& request, std::string_view origin) {
  const HttpHeaders& headers = request.headers;
  if (const std::string_view site = headers.get("Sec-Fetch-Site"); !site.empty()) {
    return site == "same-origin";
  }

  // A request that arrives unencrypted may have left the browser over TLS, but not the reverse.
  const std::string page = lower(origin);
  const bool is_https = page.starts_with("https://");
  if (!is_https && (!page.starts_with("http://") || came_over_tls(request))) return false;

  // Browsers leave the default port out, and some proxies add it to the host that they pass on.
  const std::string authority{without_scheme(page)};
  const std::string with_default_port = authority + (is_https ? ":443" : ":80");
  const auto is_named_by = [&](std::string_view header) {
    return headers.list_contains(header, authority) ||
           headers.list_contains(header, with_default_port);
  };
  // A page of another origin cannot set X-Forwarded-Host unless a preflight has allowed it to.
  return !authority.empty() && (is_named_by("Host") || is_named_by("X-Forwarded-Host"));
}

bool is_cross_origin(const HttpRequest& request) {
  const HttpHeaders& headers = request.headers;
  if (const std::string_view site = headers.get("Sec-Fetch-Site"); !site.empty()) {
    return site == "same-site" || site == "cross-site";
  }
  // The admin page sends X-Requested-With, so it works behind a proxy that replaces Host. The value
  // matters, because Android's WebView adds that header to the requests of every page.
  const std::string_view origin = headers.get("Origin");
  return !origin.empty() && !is_same_origin(request, origin) &&
         headers.get("X-Requested-With") != "gyre";
}

bool may_be_same_origin_page_get(const HttpRequest& request) {
  // A script can change these requests' User-Agent in some browsers, and Referer in all. It cannot
  // remove Accept-Language, add a Sec-Fetch-* header, or offer Brotli, which browsers keep for TLS.
  const HttpHeaders& headers = request.headers;
  return request.method == "GET" && !is_encrypted(request) &&
         headers.count("Accept-Language") > 0 && headers.get("Sec-Fetch-Mode").empty() &&
         headers.get("Accept-Encoding").find("br") == std::string_view::npos;
}

}  // namespace gyre
