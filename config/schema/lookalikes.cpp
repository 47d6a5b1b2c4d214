#include "config/schema/lookalikes.hpp"

#include <algorithm>
#include <string>

#include "util/regex.hpp"

namespace gyre::config {
namespace {

struct Lookalike {
  std::string_view name;
  std::string_view characters;  ///< A character class.
  bool is_punctuation = false;
};

// The joiners U+200C and U+200D are left out: some scripts and emoji need them.
constexpr Lookalike kLookalikes[] = {
    {"a no-break space", R"([\xa0\x{202f}])"},
    {"a zero-width space", R"([\x{200b}\x{feff}])"},
    {"an invisible character",
     R"([^\P{Z} ]|[\x85\xad\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}-\x{206f}])"},
    {"a typographic quote", R"([\xab\xbb\x{2018}-\x{201f}])", true},
    {"a typographic dash", R"([\x{2010}-\x{2015}\x{2212}])", true},
};

}  // namespace

std::string_view lookalike_in(std::string_view text, Punctuation counted) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return {};
  for (const auto& [name, characters, is_punctuation] : kLookalikes) {
    if (is_punctuation && counted == Punctuation::nowhere) continue;
    std::string pattern{characters};
    if (is_punctuation && counted == Punctuation::at_ends) pattern.append("$|^").append(characters);
    if (regex_matches(pattern, text)) return name;
  }
  return {};
}

}  // namespace gyre::config
