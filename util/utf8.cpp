#include "util/utf8.hpp"

#include <cstdint>
#include <cstring>

namespace gyre {
namespace {

bool starts_with_ascii_word(std::string_view text) {
  std::uint64_t word = 0;
  if (text.size() < sizeof word) return false;
  std::memcpy(&word, text.data(), sizeof word);
  return (word & 0x8080'8080'8080'8080) == 0;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t size =
        starts_with_ascii_word(text) ? sizeof(std::uint64_t) : utf8_character_size(text);
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string replace_invalid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t size = utf8_character_size(text);
    valid += size == 0 ? "\uFFFD" : text.substr(0, size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return valid;
}

std::size_t utf8_character_size(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;

  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < size) return 0;

  // The second byte's range is what rules out overlong forms, surrogates and too high a value.
  const auto second = static_cast<unsigned char>(text[1]);
  const int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (second < lowest || second > highest) return 0;

  for (std::size_t i = 2; i < size; ++i) {
    if (is_utf8_boundary(text, i)) return 0;
  }
  return size;
}

std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes) {
  while (max_bytes > 0 && !is_utf8_boundary(text, max_bytes)) --max_bytes;
  return text.substr(0, max_bytes);
}

void append_utf8(char32_t code_point, std::string& out) {
  constexpr char32_t lead_marks[] = {0x00, 0xC0, 0xE0, 0xF0};
  int following = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out += static_cast<char>(lead_marks[following] | code_point >> (6 * following));
  while (following-- > 0) out += static_cast<char>(0x80 | (code_point >> (6 * following) & 0x3F));
}

}  // namespace gyre
