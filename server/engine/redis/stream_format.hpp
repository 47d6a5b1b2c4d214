#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/engine/redis/resp.hpp"

// What the scripts of history and of maps have in common.

namespace gyre::redis {

/// Lua that defines `origin_after(last_origin)`. A stream stores the origin under which it was last
/// used, and takes a new epoch under any other: see Term and PublisherRegistration. A caller that
/// does not know the latest generation yet must not undo it.
inline constexpr std::string_view kOriginAfter = R"lua(
local function origin_after(last_origin)
  if last_origin == origin then return origin end
  local last_term, last_generation = string.match(last_origin, '^(.*)/(%d+)$')
  return last_term == term and tonumber(last_generation) > generation and last_origin or origin
end
)lua";

/// Lua that defines `supersedes(version, new_version)`, for two results of version_text().
inline constexpr std::string_view kSupersedes = R"lua(
local function supersedes(version, new_version)
  return new_version ~= '' and version ~= ''
    and (#new_version == 20 or string.sub(new_version, 21) == string.sub(version, 21))
    and string.sub(new_version, 1, 20) <= string.sub(version, 1, 20)
end
)lua";

/// A version is stored as 20 digits and then its epoch, since Lua's numbers would lose its low
/// bits.
inline std::string version_text(std::uint64_t version, std::string_view epoch) {
  constexpr std::size_t kVersionDigits = 20;
  if (version == 0) return {};
  const std::string digits = std::to_string(version);
  return std::string(kVersionDigits - digits.size(), '0').append(digits).append(epoch);
}

inline std::string ttl_text(std::chrono::seconds ttl) {
  return std::to_string(std::max(ttl, std::chrono::seconds{1}).count());
}

/// Reads "<epoch> <offset>", and ignores what follows. Any other text gives an empty position.
inline proto::StreamPosition parse_position(std::string_view text) {
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return {};
  return {static_cast<std::uint64_t>(leading_number(text.substr(space + 1))),
          std::string{text.substr(0, space)}};
}

}  // namespace gyre::redis
