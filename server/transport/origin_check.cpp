#include "server/transport/origin_check.hpp"

#include <algorithm>
#include <string_view>

#include "server/client/settings.hpp"
#include "server/http/origin.hpp"
#include "server/http/trusted_sources.hpp"
#include "util/strings.hpp"

// Browsers describe a request in the Sec-Fetch-* headers, which no page can forge, but only to
// HTTPS and loopback hosts. Elsewhere the check relies on Origin, Referer and Accept.

namespace gyre {
namespace {

// What a browser sends as Origin for a sandboxed frame, a file, or after a cross-origin redirect.
constexpr std::string_view kOpaqueOrigin = "null";

// Node.js sends Sec-Fetch-Mode too, so only Sec-Fetch-Site shows that the set is a browser's.
bool has_fetch_metadata(const HttpHeaders& headers) {
  return !headers.get("Sec-Fetch-Site").empty();
}

// Whether this is a GET with headers that only a browser sends. Only a GET can leave a browser
// without an Origin header. A page can suppress these signs when it calls its own origin;
// check_origin() covers that case with may_be_same_origin_page_get().
bool has_browser_get_headers(const HttpRequest& request, EndpointKind endpoint) {
  if (request.method != "GET" || endpoint == EndpointKind::websocket) return false;
  const HttpHeaders& headers = request.headers;
  if (!headers.get("Referer").empty()) return true;

  // A page can hide its Referer, but cannot change User-Agent or remove Accept-Language. Uptime
  // monitors also call themselves Mozilla, but send neither a language nor a cookie.
  const bool has_cookie = !headers.get("Cookie").empty();
  if (headers.get("User-Agent").starts_with("Mozilla/")) {
    return has_cookie || headers.count("Accept-Language") > 0;
  }
  // A user may have changed the browser's name. Java asks for text/html by default, so Accept
  // counts only together with a cookie.
  const std::string_view accept = headers.get("Accept");
  return has_cookie && (accept.starts_with("text/html") || accept.starts_with("image/"));
}

// Whether a link, a form, or an element such as <img> made the request, and not a script. No page
// is trusted with those, because anyone who can post a comment on it can add one.
bool is_from_markup(const HttpRequest& request) {
  const HttpHeaders& headers = request.headers;
  const std::string_view mode = headers.get("Sec-Fetch-Mode");
  const std::string_view destination = headers.get("Sec-Fetch-Dest");
  return mode == "navigate" || (mode == "no-cors" && request.method == "GET") ||
         (!destination.empty() && destination != "empty" && destination != "websocket") ||
         !headers.get("Upgrade-Insecure-Requests").empty();
}

// Without fetch metadata, only Accept tells a script's GET from that of an element. A request that
// names its origin and has no cookie need not show this, because it acts for no logged-in user.
bool may_be_from_markup(const HttpRequest& request, EndpointKind endpoint) {
  const HttpHeaders& headers = request.headers;
  return endpoint == EndpointKind::http_stream && !has_fetch_metadata(headers) &&
         has_browser_get_headers(request, endpoint) &&
         headers.get("Accept").find("text/event-stream") == std::string_view::npos &&
         (headers.get("Origin").empty() || !headers.get("Cookie").empty());
}

// The origin of the page that made the request, in lower case. Nothing if no page made it.
std::optional<std::string> page_origin(const HttpRequest& request, EndpointKind endpoint) {
  const HttpHeaders& headers = request.headers;
  if (const std::string_view origin = headers.get("Origin"); !origin.empty()) {
    return lower(origin);
  }
  if (has_fetch_metadata(headers)) {
    // A script's request with no site behind it comes from an extension that has access to this
    // host.
    if (headers.get("Sec-Fetch-Site") == "none" && headers.get("Sec-Fetch-Mode") == "cors") {
      return std::nullopt;
    }
    return std::string{kOpaqueOrigin};
  }
  if (!has_browser_get_headers(request, endpoint)) return std::nullopt;
  const std::string_view referer = headers.get("Referer");
  return lower(referer.empty() ? kOpaqueOrigin : origin_of(referer));
}

// Whether a client can connect with neither a valid token nor the backend's consent.
bool needs_no_login(const config::Client& client) {
  return client.insecure || client.insecure_skip_token_signature_verify ||
         client.allow_anonymous_connect_without_token || !client.user_id_http_header.empty();
}

bool is_listed(const Settings& settings, const std::string& origin) {
  const auto matches = [&](const Glob& pattern) { return pattern.matches(origin); };
  return std::ranges::any_of(settings.origins, matches);
}

// Over plain HTTP, another site's page can become the server's own origin by DNS rebinding. It has
// none of the user's cookies, but could use whatever needs no login. WebSocket is enabled by
// default, so its host name is checked even if a login is needed.
std::optional<std::string> check_rebinding(const std::string& origin, EndpointKind endpoint,
                                           const Settings& settings) {
  if (!origin.starts_with("http://")) return std::nullopt;
  if (endpoint != EndpointKind::websocket && !needs_no_login(settings.client)) return std::nullopt;
  return check_host_is_allowed(settings.http_server, origin);
}

std::string describe_unlisted(const HttpRequest& request, const std::string& origin) {
  if (origin != kOpaqueOrigin) {
    return "the page's origin is not allowed; if the page is yours, add \"" + origin +
           "\" to client.allowed_origins";
  }
  if (!request.headers.get("Origin").empty()) {
    return "its Origin is null, as from a sandboxed frame, a file or a redirect; serve the page "
           "from an origin in client.allowed_origins, and connect without a redirect";
  }
  return "a browser sent it without naming the page; if the page is yours, use HTTPS, or give it "
         "the header Referrer-Policy: same-origin";
}

}  // namespace

std::optional<std::string> check_origin(const HttpRequest& request, EndpointKind endpoint,
                                        const Settings& settings) {
  if (is_from_markup(request)) {
    return "a browser sent it for a link, a form or an element such as an image; connect from a "
           "script, with EventSource, fetch or WebSocket";
  }
  if (may_be_from_markup(request, endpoint)) {
    return "a browser may have sent it for an element such as an image; if a script or a program "
           "sent it, add the header Accept: text/event-stream";
  }

  if (const std::optional<std::string> origin = page_origin(request, endpoint)) {
    if (is_listed(settings, *origin)) return std::nullopt;
    if (!is_same_origin(request, *origin)) return describe_unlisted(request, *origin);
    return check_rebinding(*origin, endpoint, settings);
  }
  if (endpoint == EndpointKind::http_stream && may_be_same_origin_page_get(request)) {
    const std::string own = "http://" + lower(request.headers.get("Host"));
    if (!is_listed(settings, own)) return check_rebinding(own, endpoint, settings);
  }
  return std::nullopt;
}

}  // namespace gyre
