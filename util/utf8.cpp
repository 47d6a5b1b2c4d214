#include "util/utf8.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <iterator>

#include <utf8cpp/utf8.h>

namespace gyre {

// Every payload comes through here, and most are nearly all ASCII. utfcpp reads one byte at a time,
// so it is given only a short piece wherever a word of eight bytes is not ASCII.
bool is_utf8(std::string_view text) {
  constexpr std::size_t kPieceBytes = 32;
  for (;;) {
    for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
      std::memcpy(&word, text.data(), sizeof word);
      if ((word & 0x8080'8080'8080'8080) != 0) break;
    }
    const std::string_view piece = utf8_prefix(text, kPieceBytes);
    if (piece.empty()) return text.empty();
    if (!utf8::is_valid(piece.begin(), piece.end())) return false;
    text.remove_prefix(piece.size());
  }
}

std::string replace_invalid_utf8(std::string_view text) {
  std::string valid;
  for (;;) {
    const std::string_view part{text.begin(), utf8::find_invalid(text.begin(), text.end())};
    valid += part;
    if (part.size() == text.size()) return valid;
    valid += "\uFFFD";
    text.remove_prefix(part.size() + 1);
  }
}

std::size_t utf8_character_size(std::string_view text) {
  if (text.empty()) return 0;
  const int size = std::max(std::countl_one(static_cast<unsigned char>(text.front())), 1);
  const std::string_view character = text.substr(0, size);
  return utf8::is_valid(character.begin(), character.end()) ? character.size() : 0;
}

std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes) {
  while (max_bytes > 0 && !is_utf8_boundary(text, max_bytes)) --max_bytes;
  return text.substr(0, max_bytes);
}

void append_utf8(char32_t code_point, std::string& out) {
  utf8::unchecked::append(code_point, std::back_inserter(out));
}

}  // namespace gyre
