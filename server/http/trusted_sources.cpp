#include "server/http/trusted_sources.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "server/http/origin.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/networks.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

std::optional<std::string> check_address(const config::HttpServer& config, std::string_view text) {
  if (networks_contain(config.trusted_networks, text)) return std::nullopt;
  const std::string address = ip_address_in(text);
  if (address.empty()) {
    return "the address that the request came from is not known; have any proxy put only IP "
           "addresses in Forwarded, X-Forwarded-For and X-Real-IP";
  }
  // The untrusted caller reads this too, so it does not reveal the configured list.
  return "the request came from " + address + ", which is not a trusted address; to trust it, " +
         "set http_server.trusted_networks: [private, \"" + address + "\"]";
}

// The addresses that proxies say the request came from.
std::vector<std::string> forwarded_addresses(const HttpHeaders& headers) {
  std::vector<std::string> addresses;
  for (const std::string_view header : {"X-Forwarded-For", "X-Real-IP"}) {
    for (const std::string_view address : headers.list(header)) addresses.emplace_back(address);
  }
  // RFC 7239: for="[2001:db8::1]:443";proto=https
  for (std::string_view element : headers.list("Forwarded")) {
    while (!element.empty()) {
      std::string parameter = lower(take_until(";", element));
      std::erase_if(parameter, [](char c) { return c == '"' || c == ' '; });
      if (parameter.starts_with("for=")) addresses.push_back(parameter.substr(4));
    }
  }
  return addresses;
}

}  // namespace

std::optional<std::string> check_peer_is_trusted(const config::HttpServer& config,
                                                 const HttpRequest& request) {
  return check_address(config, request.peer_address());
}

std::optional<std::string> check_sender_is_trusted(const config::HttpServer& config,
                                                   const HttpRequest& request) {
  if (auto cause = check_peer_is_trusted(config, request)) return cause;
  for (const std::string& address : forwarded_addresses(request.headers)) {
    if (auto cause = check_address(config, address)) return cause;
  }
  // A program, such as a backend or Prometheus, may call the server by any name.
  if (request.headers.get("Origin").empty() && !may_be_same_origin_page_get(request)) {
    return std::nullopt;
  }
  if (is_cross_origin(request)) return "a browser sent the request for a page of another origin";
  return check_hosts_are_allowed(config, request);
}

std::optional<std::string> check_hosts_are_allowed(const config::HttpServer& config,
                                                   const HttpRequest& request) {
  const HttpHeaders& headers = request.headers;
  if (auto cause = check_host_is_allowed(config, headers.get("Host"))) return cause;
  // A proxy may have replaced Host with this server's address.
  for (const std::string_view host : headers.list("X-Forwarded-Host")) {
    if (auto cause = check_host_is_allowed(config, host)) return cause;
  }
  const std::string_view origin = headers.get("Origin");
  return origin.starts_with("http://") ? check_host_is_allowed(config, origin) : std::nullopt;
}

std::optional<std::string> check_host_is_allowed(const config::HttpServer& config,
                                                 std::string_view origin_or_authority) {
  const std::string name = lower(host_of(origin_or_authority));
  // Only HTTP/1.0 may leave Host out, and no browser does.
  if (name.empty() || is_address_or_localhost(name)) return std::nullopt;
  const auto is_name = [&](const std::string& listed) { return lower(listed) == name; };
  if (std::ranges::any_of(config.allowed_hosts, is_name)) return std::nullopt;
  return "the request is for a host name that is not listed; if the name is yours, " +
         ("set http_server.allowed_hosts: [\"" + name + "\"]");
}

HttpResponse refuse_untrusted(const HttpRequest& request, const std::string& cause) {
  // The cause contains text that the sender chose, so the log is throttled by path instead.
  static log::Throttled refused{"untrusted request refused"};
  refused.write(log::Level::warn, request.path,
                {{"path", request.path}, {"address", request.peer_address()}, {"reason", cause}});
  HttpResponse response = HttpResponse::text(403, cause + '\n');
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  return response;
}

}  // namespace gyre
