#include "config/schema/spelling.hpp"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "config/schema/text.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view key) {
  Words words = split(variable_of(key), '_');
  std::ranges::replace(words, std::string_view{"SSL"}, std::string_view{"TLS"});
  return words;
}

/// `a.b` for `a.b.c`; empty for a key at the top level.
std::string_view parent_of(std::string_view key) {
  const std::size_t dot = key.rfind('.');
  return key.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

std::string_view last_two_parts(std::string_view key) {
  return key.substr(parent_of(key).rfind('.') + 1);
}

/// Whether the name alone says which option is meant, as `enabled` or `address` do not.
bool is_distinctive(std::string_view name) {
  return name.find('_') != std::string_view::npos || name == "audience" || name == "issuer";
}

/// Whether `unknown` has the name of the option `key`, in a section that is easily taken for its
/// own.
bool is_misplaced(std::string_view unknown, std::string_view key) {
  if (is_spelling_of(last_two_parts(unknown), last_two_parts(key))) return true;
  const std::string_view name = last_part(key);
  if (!is_spelling_of(last_part(unknown), name)) return false;
  if (is_distinctive(name)) return true;

  const std::string_view written = parent_of(unknown);
  const std::string_view meant = parent_of(key);
  if (written.empty() || meant.empty() || name == "enabled") return false;
  const bool is_one_level_off = written == parent_of(meant) || meant == parent_of(written);
  return is_one_level_off || meant.ends_with('_' + std::string{written});
}

std::ptrdiff_t count_shared_words(std::string_view one, std::string_view other) {
  const Words words = words_of(other);
  return std::ranges::count_if(
      words_of(one), [&](const std::string& word) { return std::ranges::count(words, word) > 0; });
}

/// Counts the insertions, deletions, replacements and swaps of neighbours that turn `from` into
/// `to`.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  // `table[i][j]` is the distance between the first `i` letters of one and `j` of the other.
  std::vector table(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  std::iota(table[0].begin(), table[0].end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    table[i][0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t replaced = table[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      table[i][j] = std::min({replaced, table[i - 1][j] + 1, table[i][j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

bool is_spelling_of(std::string_view written, std::string_view meant) {
  // An item's closing bracket has no counterpart in a variable's name.
  constexpr std::size_t kMostExtraLetters = 3;
  if (std::max(written.size(), meant.size()) - std::min(written.size(), meant.size()) >
      kMostExtraLetters) {
    return false;
  }
  // Only the words that differ count, so that a long section does not excuse another name in it.
  Words one = words_of(written);
  Words other = words_of(meant);
  for (int end = 0; end < 2; ++end) {
    while (!one.empty() && !other.empty() && one.back() == other.back()) {
      one.pop_back();
      other.pop_back();
    }
    std::ranges::reverse(one);
    std::ranges::reverse(other);
  }
  const std::string from = join(one, "_");
  const std::string to = join(other, "_");
  const std::size_t length = std::min(from.size(), to.size());
  std::size_t allowed = 0;
  // Two changes that include the first letter make another word, as "external" is to "internal".
  if (length >= 3) allowed = length >= 7 && from[0] == to[0] ? 2 : 1;
  return edit_distance(from, to) <= allowed;
}

std::string nearest_key(const Options& options, std::string_view unknown) {
  std::vector<std::string> misspelt;
  std::vector<std::string> misplaced;
  const std::string as_switch = std::string{unknown} + ".enabled";
  for (const Option& option : options) {
    if (is_spelling_of(unknown, option.key) || is_spelling_of(as_switch, option.key)) {
      misspelt.push_back(option.key);
    } else if (is_misplaced(unknown, option.key)) {
      misplaced.push_back(option.key);
    }
  }
  if (!misspelt.empty()) {
    return std::ranges::min(misspelt, {}, [&](const std::string& key) {
      return edit_distance(variable_of(unknown), variable_of(key));
    });
  }
  if (misplaced.empty()) return "";
  return std::ranges::max(misplaced, {},
                          [&](const std::string& key) { return count_shared_words(unknown, key); });
}

}  // namespace gyre::config
