#pragma once

#include <string>
#include <string_view>

namespace gyre {

/// A JWT over `claims`, which is a JSON object, signed with HS256.
std::string sign_token(std::string_view claims, std::string_view secret);

}  // namespace gyre
