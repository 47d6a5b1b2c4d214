#pragma once

#include <string>
#include <string_view>

#include "server/http/message.hpp"

// Reads forms and cookies. Each function returns an empty string if the name is absent.

namespace gyre::admin {

/// Looks in a URL-encoded body, then in the query, then in a multipart body.
std::string form_field(const HttpRequest& request, std::string_view name);

std::string_view cookie(const HttpHeaders& headers, std::string_view name);

}  // namespace gyre::admin
