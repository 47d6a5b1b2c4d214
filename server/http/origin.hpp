#pragma once

#include <string_view>

#include "server/http/message.hpp"

// Hosts and origins, as they appear in a request's headers.

namespace gyre {

/// Whether `text` is a host with an optional port, as the Host header requires (RFC 9110, 7.2).
bool is_authority(std::string_view text);

/// The part of `url` before its path, such as `https://example.com:8443`.
std::string_view origin_of(std::string_view url);

/// The host of an origin or of a Host header, without the port. An IPv6 address keeps its brackets.
std::string_view host_of(std::string_view origin_or_authority);

/// Whether `host` is an IP address, `localhost` or a name under it. The owner of any other name can
/// point it at this server, which makes their page same-origin with it (DNS rebinding).
bool is_address_or_localhost(std::string_view host);

/// Whether a page of `origin` sent `request` to its own origin. Sec-Fetch-Site decides if the
/// browser sent it. Otherwise `origin` is compared with Host and with a proxy's X-Forwarded-Host.
bool is_same_origin(const HttpRequest& request, std::string_view origin);

/// Whether a page of another origin sent `request`. Only for routes that answer no CORS preflight,
/// because it relies on a header that such a page could otherwise add.
bool is_cross_origin(const HttpRequest& request);

/// Whether this may be a GET that a page sent to its own origin over plain HTTP. Such a request has
/// no Origin header, and the page can make it look much like a request from a program.
bool may_be_same_origin_page_get(const HttpRequest& request);

}  // namespace gyre
