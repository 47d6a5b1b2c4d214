#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

// String helpers for ASCII, independent of the locale.

namespace gyre {

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// Returns `rest` up to the separator, or all of it if there is none, and leaves what follows.
inline std::string_view take_until(std::string_view separator, std::string_view& rest) {
  const std::string_view item = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(item.size() + separator.size(), rest.size()));
  return item;
}

}  // namespace gyre
