#pragma once

#include <optional>
#include <string_view>

#include "server/http/message.hpp"

// What the endpoints for clients without a WebSocket ask of a request.

namespace gyre {

/// Sets of methods, as the Allow header lists them.
namespace allow {
inline constexpr std::string_view kGet = "GET";
inline constexpr std::string_view kGetOrPost = "GET, POST";
inline constexpr std::string_view kPostWithPreflight = "POST, OPTIONS";
}  // namespace allow

/// The answer to a preflight, or to a method that is not among `methods`.
std::optional<HttpResponse> check_method(std::string_view methods, const HttpRequest& request);

/// Says why in the log.
HttpResponse refuse_request(const HttpRequest& request, int status, std::string_view reason);

bool has_protobuf_body(const HttpRequest& request);

}  // namespace gyre
