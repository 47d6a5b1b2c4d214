#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "server/consumers/kafka/client.hpp"

namespace gyre::consumers::kafka {

/// The part of librdkafka's periodic report that Gyre uses. Its STATISTICS.md describes the whole.
struct Statistics {
  struct Partition {
    bool reaches_leader = false;
    /// The offsets are negative while unknown. The end is that of the partition's last fetch.
    std::int64_t end_offset = -1;
    std::int64_t untaken_offset = -1;  ///< About the first that has not been taken from librdkafka.
    std::int64_t committed_offset = -1;
  };

  /// What the text lacks keeps its default.
  static Statistics parse(std::string_view json, bool reads_uncommitted);

  bool reaches_coordinator = false;
  bool has_joined = false;  ///< False during a rebalance too.
  std::map<PartitionId, Partition> partitions;
};

}  // namespace gyre::consumers::kafka
