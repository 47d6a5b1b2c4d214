#include "config/sources/lookalikes.hpp"

#include <algorithm>
#include <span>

namespace gyre::config {
namespace {

/// UTF-8 sorts as its code points do, so a range needs no decoding.
struct CharacterRange {
  std::string_view first;
  std::string_view last;
  std::string_view name;
};

// The joiners U+200C and U+200D are left out: some scripts and emoji need them.
constexpr CharacterRange kInvisible[] = {
    {"\u00a0", "\u00a0", "a no-break space"},
    {"\u202f", "\u202f", "a no-break space"},
    {"\u2000", "\u200a", "a typographic space"},
    {"\u3000", "\u3000", "a full-width space"},
    {"\u200b", "\u200b", "a zero-width space"},
    {"\ufeff", "\ufeff", "a byte order mark"},
    {"\u00ad", "\u00ad", "a soft hyphen"},
    {"\xC2\x85", "\xC2\x85", "a Unicode line break"},
    {"\u2028", "\u2029", "a Unicode line break"},
    {"\u200e", "\u200f", "an invisible character"},
    {"\u2028", "\u202f", "an invisible character"},
    {"\u205f", "\u206f", "an invisible character"},
};

constexpr CharacterRange kPunctuation[] = {
    {"\u2018", "\u201f", "a typographic quote"}, {"\u00ab", "\u00ab", "a typographic quote"},
    {"\u00bb", "\u00bb", "a typographic quote"}, {"\u2010", "\u2015", "a typographic dash"},
    {"\u2212", "\u2212", "a typographic dash"},
};

std::string_view name_at_start(std::string_view text, std::span<const CharacterRange> ranges) {
  for (const auto& [first, last, name] : ranges) {
    const std::string_view character = text.substr(0, first.size());
    if (character >= first && character <= last) return name;
  }
  return {};
}

std::string_view name_within(std::string_view text, std::span<const CharacterRange> ranges) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (static_cast<unsigned char>(text.front()) < 0x80) continue;
    if (const std::string_view name = name_at_start(text, ranges); !name.empty()) return name;
  }
  return {};
}

}  // namespace

std::string_view invisible_in(std::string_view text) { return name_within(text, kInvisible); }

std::string_view lookalike_in(std::string_view text) {
  const std::string_view name = invisible_in(text);
  return name.empty() ? name_within(text, kPunctuation) : name;
}

std::string_view lookalike_in_unquoted(std::string_view text) {
  if (const std::string_view name = invisible_in(text); !name.empty()) return name;
  if (const std::string_view name = name_at_start(text, kPunctuation); !name.empty()) return name;
  const auto starts_character = [](unsigned char c) { return (c & 0xC0) != 0x80; };
  const auto last = std::find_if(text.rbegin(), text.rend(), starts_character);
  if (last == text.rend()) return {};
  return name_at_start({last.base() - 1, text.end()}, kPunctuation);
}

}  // namespace gyre::config
