#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/sections/http_server.hpp"
#include "server/http/message.hpp"

/// Checks of where a request comes from, for the routes that ask for no key or password. Each
/// returns nothing if the request passes. Otherwise it returns the cause and the line of
/// configuration that would let the request pass.
///
/// Threads: the loop of the request's socket.
namespace gyre {

/// The other end of the socket is in `http_server.trusted_networks`. This is the check for a route
/// that relies on a reverse proxy to authenticate its visitors.
std::optional<std::string> check_peer_is_trusted(const config::HttpServer& config,
                                                 const HttpRequest& request);

/// The peer is in `http_server.trusted_networks`, and so is every address in `Forwarded`,
/// `X-Forwarded-For` and `X-Real-IP`. The headers can only make a request fail, so forging them
/// gains nothing. A browser's request must also come from the server's own origin, under allowed
/// host names.
std::optional<std::string> check_sender_is_trusted(const config::HttpServer& config,
                                                   const HttpRequest& request);

/// The host is an IP address, `localhost`, or in `http_server.allowed_hosts`. Any other name may be
/// one that a web page has pointed at this server, to make it the page's own origin (DNS
/// rebinding).
std::optional<std::string> check_host_is_allowed(const config::HttpServer& config,
                                                 std::string_view origin_or_authority);

/// The same for each host that the request names: in `Host`, in `X-Forwarded-Host`, and in the
/// `Origin` of a page that was loaded over plain HTTP.
std::optional<std::string> check_hosts_are_allowed(const config::HttpServer& config,
                                                   const HttpRequest& request);

/// Logs and returns a 403 that has the cause as its body.
HttpResponse refuse_untrusted(const HttpRequest& request, const std::string& cause);

}  // namespace gyre
