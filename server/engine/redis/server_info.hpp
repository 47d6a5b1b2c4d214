#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace gyre::redis {

/// The parsed reply to INFO. A field that the reply lacks keeps its default.
struct ServerInfo {
  /// A replica reports to its master every second. It is in sync if it has done so this recently.
  static constexpr std::chrono::seconds kMaxReplicaLag{2};

  static ServerInfo parse(std::string_view reply);

  /// Whether these fields would reveal a restart or a failover. A managed Redis may answer from a
  /// proxy, with a constant `run_id` and no replication id.
  bool identifies_process() const { return !run_id.empty() && !replication_id.empty(); }

  std::string run_id;
  std::string replication_id;
  /// The replication id replaced another one because the server was promoted or restarted.
  bool promoted = false;
  bool is_replica = false;
  std::size_t replicas_in_sync = 0;
  /// The `maxmemory-policy` if it allows evicting keys that have no TTL, and otherwise empty.
  std::string policy_evicting_any_key;
};

}  // namespace gyre::redis
