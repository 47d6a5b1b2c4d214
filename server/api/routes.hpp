#pragma once

#include <string_view>

#include "server/api/context.hpp"
#include "server/http/router.hpp"

namespace gyre {

/// Serves the server API under `http_api.handler_prefix`: a route for each method, `batch`, and
/// the legacy route at the prefix itself. Adds nothing if `http_api.disabled`.
void add_api_routes(Router& router, ApiContext context);

namespace api {

/// The word after `scheme`, which is in lower case, in the header Authorization. Else empty.
std::string_view credentials_in(const HttpHeaders& headers, std::string_view scheme);

/// Compares in constant time, so that timing tells nothing of how much of a guess is right.
bool is_secret(std::string_view offered, std::string_view secret);

}  // namespace api

}  // namespace gyre
