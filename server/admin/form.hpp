#pragma once

#include <string>
#include <string_view>

#include "server/http/message.hpp"

// What a browser sends besides JSON. Each gives an empty string for what is absent.

namespace gyre::admin {

/// From the first of these that has it: a URL-encoded body, the query, a multipart body.
std::string form_field(const HttpRequest& request, std::string_view name);

std::string_view cookie(const HttpHeaders& headers, std::string_view name);

}  // namespace gyre::admin
