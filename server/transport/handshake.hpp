#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/http/message.hpp"

// The opening handshake of a WebSocket (RFC 6455, 4.2).

namespace gyre {

/// Logs and returns an error response, unless the request is a valid WebSocket upgrade.
std::optional<HttpResponse> check_upgrade(const HttpRequest& request);

/// An error response that names the WebSocket version that the server speaks.
HttpResponse handshake_error(int status);

/// The Sec-WebSocket-Extensions value that accepts the first usable offer of permessage-deflate.
/// It is a literal. Empty if there is no such offer; the connection then has no compression.
std::string_view negotiate_deflate(const HttpHeaders& request);

/// The 101 response to a request that has passed check_upgrade(). Empty values are left out.
std::string handshake_response(const HttpRequest& request, std::string_view subprotocol,
                               std::string_view extensions);

}  // namespace gyre
