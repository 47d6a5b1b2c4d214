#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// String helpers for ASCII, independent of the locale.

namespace gyre {

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// Puts untrusted text in quotes, and makes it short and printable for a terminal or a log.
std::string quote(std::string_view text);

/// Returns `rest` up to the separator, or all of it if there is none, and leaves what follows.
inline std::string_view take_until(std::string_view separator, std::string_view& rest) {
  const std::string_view item = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(item.size() + separator.size(), rest.size()));
  return item;
}

/// Returns nothing unless all of `text` is one number that fits the type.
template <class Number>
std::optional<Number> parse_integer(std::string_view text, int base = 10) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace gyre
