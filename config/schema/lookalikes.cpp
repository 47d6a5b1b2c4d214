#include "config/schema/lookalikes.hpp"

#include <algorithm>
#include <span>
#include <string>

#include "util/regex.hpp"

namespace gyre::config {
namespace {

struct Lookalike {
  std::string_view name;
  std::string_view characters;  ///< A character class.
};

// The joiners U+200C and U+200D are left out: some scripts and emoji need them.
constexpr Lookalike kInvisible[] = {
    {"a no-break space", R"([\xa0\x{202f}])"},
    {"a zero-width space", R"([\x{200b}\x{feff}])"},
    {"an invisible character",
     R"([^\P{Z} ]|[\x85\xad\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}-\x{206f}])"},
};
constexpr Lookalike kPunctuation[] = {
    {"a typographic quote", R"([\xab\xbb\x{2018}-\x{201f}])"},
    {"a typographic dash", R"([\x{2010}-\x{2015}\x{2212}])"},
};

std::string_view find_lookalike(std::string_view text, std::span<const Lookalike> lookalikes,
                                bool only_at_ends = false) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return {};
  for (const auto& [name, characters] : lookalikes) {
    const std::string any{characters};
    if (regex_matches(only_at_ends ? '^' + any + '|' + any + '$' : any, text)) return name;
  }
  return {};
}

}  // namespace

std::string_view invisible_in(std::string_view text) { return find_lookalike(text, kInvisible); }

std::string_view lookalike_in(std::string_view text) {
  const std::string_view name = invisible_in(text);
  return name.empty() ? find_lookalike(text, kPunctuation) : name;
}

std::string_view lookalike_in_unquoted(std::string_view text) {
  const std::string_view name = invisible_in(text);
  return name.empty() ? find_lookalike(text, kPunctuation, /*only_at_ends=*/true) : name;
}

}  // namespace gyre::config
