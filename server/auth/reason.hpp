#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "server/auth/claims.hpp"

/// For writing the reasons of refusals.
namespace gyre {

inline TokenRefusal invalid_token(std::string reason) {
  return {TokenRefusal::Kind::invalid, std::move(reason)};
}

/// Text from a token, in quotes, and harmless on a terminal or in a log: short and printable.
inline std::string quote(std::string_view text) {
  constexpr std::size_t kMaxSize = 100;
  std::string shown{text.substr(0, kMaxSize)};
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return '"' + shown + (text.size() > kMaxSize ? "...\"" : "\"");
}

}  // namespace gyre
