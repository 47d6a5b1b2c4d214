#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "server/auth/claims.hpp"

/// Helpers for making a TokenError.
namespace gyre {

inline TokenError invalid_token(std::string reason) {
  return {TokenError::Kind::invalid, std::move(reason)};
}

/// Text from a token, in quotes, and harmless on a terminal or in a log: short and printable.
inline std::string quote(std::string_view text) {
  constexpr std::size_t kMaxSize = 100;
  std::string shown{text.substr(0, kMaxSize)};
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return '"' + shown + (text.size() > kMaxSize ? "...\"" : "\"");
}

}  // namespace gyre
