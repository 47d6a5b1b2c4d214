#pragma once

#include <string_view>

#include "server/engine/redis/resp.hpp"

namespace gyre::redis {

/// A Lua script, and the two ways to begin a command that runs it. Its last argument is always the
/// origin: the start of the master's replication id as far as the caller knows it, or empty.
struct Script {
  /// The source is the two parts together.
  explicit Script(std::string_view common_part, std::string_view own_part = {});

  Arguments by_source;
  Arguments by_digest;
};

}  // namespace gyre::redis
