#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// UTF-8 as in RFC 3629: no overlong forms, no surrogates, nothing above U+10FFFF.

namespace gyre {

[[nodiscard]] bool is_utf8(std::string_view text);

/// `text` with U+FFFD in place of each byte that is not part of a character.
std::string replace_invalid_utf8(std::string_view text);

/// The bytes in the character that `text` starts with; zero if it starts with none.
std::size_t utf8_character_size(std::string_view text);

/// Whether cutting valid `text` before `position` leaves every character whole.
inline bool is_utf8_boundary(std::string_view text, std::size_t position) {
  return position >= text.size() || (static_cast<unsigned char>(text[position]) & 0xC0) != 0x80;
}

/// As much of valid `text` as fits in `max_bytes` without cutting a character.
std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes);

/// `code_point` is at most U+10FFFF and no surrogate.
void append_utf8(char32_t code_point, std::string& out);

}  // namespace gyre
