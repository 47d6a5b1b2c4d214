#pragma once

#include <string_view>

#include "util/strings.hpp"

namespace gyre {

inline constexpr std::string_view kServerTagsFilter = "server_tags_filter";

/// Whether `name` is `server_tags_filter` in any letter case. Where that restriction would not be
/// enforced, the token or the proxy's result must be refused unless its value is null.
inline bool names_server_filter(std::string_view name) { return lower(name) == kServerTagsFilter; }

/// Whether a user or a channel that a token or the connect proxy names has U+FFFD, and must be
/// refused. That character replaces a lone surrogate here, and bytes that are not UTF-8 in many
/// JSON encoders, so names that the backend keeps apart would become one.
inline bool has_replacement_character(std::string_view name) {
  return name.find("\uFFFD") != std::string_view::npos;
}

}  // namespace gyre
