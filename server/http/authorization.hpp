#pragma once

#include <string_view>

#include "server/http/message.hpp"

namespace gyre {

/// The credentials that follow `scheme` in the Authorization header. Empty if the header has
/// another scheme, or more than one word after it.
std::string_view credentials_in(const HttpHeaders& headers, std::string_view scheme);

/// The time that this takes does not reveal how much of a guess is right.
bool equals_in_constant_time(std::string_view offered, std::string_view secret);

}  // namespace gyre
