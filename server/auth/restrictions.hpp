#pragma once

#include <string_view>

#include "util/strings.hpp"

namespace gyre {

/// Whether `name`, in any letter case, is a member with which a token or a proxy's result narrows
/// what a client may receive in Centrifugo PRO, and which Gyre does not enforce. Unless its value
/// is null, the token or the result must be refused.
///
/// `caps` and `allow` are not among them: they only add to a namespace's permissions.
inline bool is_unenforced_restriction(std::string_view name) {
  return lower(name) == "server_tags_filter";
}

/// Whether a user or a channel that a token or the connect proxy names has U+FFFD, and must be
/// refused. That character replaces a lone surrogate here, and bytes that are not UTF-8 in many
/// JSON encoders, so names that the backend keeps apart would become one.
inline bool has_replacement_character(std::string_view name) {
  return name.find("\uFFFD") != std::string_view::npos;
}

}  // namespace gyre
