#pragma once

#include <string_view>

#include "server/engine/redis/resp.hpp"

namespace gyre::redis {

/// A Lua script, as the start of an EVAL command and of an EVALSHA command.
///
/// A managed Redis may forbid a script to call INFO or TIME, to use a key that is not in KEYS, or
/// to run without a key. So Master adds two arguments to every call, from which a preamble defines:
/// - `origin`, the master's origin, and its parts `term` and `generation`.
/// - `now_us` and `now_ms`, the master's time.
/// - `argument_count`, the number of the caller's own arguments.
///
/// Dragonfly's Lua refuses to format a fraction with `%d`, so scripts round first.
struct Script {
  /// The source is the two parts, concatenated.
  explicit Script(std::string_view common_part, std::string_view own_part = {});

  Arguments by_source;
  Arguments by_digest;
};

}  // namespace gyre::redis
