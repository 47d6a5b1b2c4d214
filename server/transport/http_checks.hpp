#pragma once

#include <optional>
#include <string_view>

#include "proto/codec.hpp"
#include "server/http/message.hpp"
#include "util/expected.hpp"

// Checks on the HTTP request that several client endpoints share.

namespace gyre {

/// Sets of methods, in the form of an Allow header.
namespace allow {
inline constexpr std::string_view kGet = "GET";
inline constexpr std::string_view kGetOrPost = "GET, POST";
inline constexpr std::string_view kPostWithPreflight = "POST, OPTIONS";
}  // namespace allow

/// Returns the response to a CORS preflight, or a 405 if the method is not among `methods`.
std::optional<HttpResponse> check_method(std::string_view methods, const HttpRequest& request);

bool has_protobuf_body(const HttpRequest& request);

/// Parses the JSON with which a one-way client connects.
Expected<proto::ConnectRequest, proto::DecodeError> parse_connect_request(std::string_view json);

}  // namespace gyre
