#pragma once

#include <string_view>

#include "server/http/message.hpp"

namespace gyre {

/// The word after `scheme`, which is in lower case, in the header Authorization. Else empty.
std::string_view credentials_in(const HttpHeaders& headers, std::string_view scheme);

/// Compares in constant time, so that timing tells nothing of how much of a guess is right.
bool equals_in_constant_time(std::string_view offered, std::string_view secret);

}  // namespace gyre
