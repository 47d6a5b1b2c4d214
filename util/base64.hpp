#pragma once

#include <optional>
#include <string>
#include <string_view>

// RFC 4648. Decoding accepts only what encoding would have written: no whitespace, no other
// padding, no spare bits set in the last digit. So no two texts stand for the same bytes.

namespace gyre {

/// The standard alphabet, with padding.
std::string base64_encode(std::string_view bytes);
[[nodiscard]] std::optional<std::string> base64_decode(std::string_view text);

/// The URL alphabet, without padding, as in a JWT.
std::string base64url_encode(std::string_view bytes);
[[nodiscard]] std::optional<std::string> base64url_decode(std::string_view text);

}  // namespace gyre
