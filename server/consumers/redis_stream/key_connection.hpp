#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "server/engine/redis/connection.hpp"
#include "server/engine/redis/topology.hpp"

namespace gyre::consumers {

/// Sends commands to the master that has one key, through failovers and moves of its slot. Its
/// connections are its own, so a command may block. Unlike the engine's Router, it writes no keys.
///
/// Threads: the environment's loop. Ownership: borrows `env` and `topology`.
class KeyConnection {
 public:
  KeyConnection(const redis::ShardEnvironment& env, redis::Topology& topology,
                std::string_view key);

  /// Follows redirects. Any other error reply counts as success: see redis::fail_on_error_reply().
  Async<EngineResult<redis::Reply>> call(redis::Arguments command);

 private:
  redis::RedisConnection& connection_to(const redis::Endpoint& server);

  const redis::ShardEnvironment& env_;
  redis::Topology& topology_;
  const std::uint16_t slot_;
  std::map<redis::Endpoint, redis::RedisConnection> connections_;
};

}  // namespace gyre::consumers
