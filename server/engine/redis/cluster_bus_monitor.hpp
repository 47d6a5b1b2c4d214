#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "server/engine/redis/connection.hpp"

namespace gyre::redis {

/// Detects that a Redis Cluster may have lost publications internally. A subscriber on one master
/// gets the other masters' publications over the cluster bus, which drops what it has buffered when
/// a link breaks. Redis reconnects the link at once, often between two probes.
///
/// Threads: the connection's loop.
class ClusterBusMonitor {
 public:
  /// Whether a link from one of `master_ids` to the server has been reconnected since the last
  /// call. Yields false if the server cannot tell: CLUSTER LINKS needs Redis 7, and may be denied.
  Async<bool> has_reconnected_link(RedisConnection& server, std::vector<std::string> master_ids);

 private:
  Endpoint server_;
  // Each link's creation time, by the id of the node that it comes from.
  std::map<std::string, std::int64_t> created_;
};

}  // namespace gyre::redis
