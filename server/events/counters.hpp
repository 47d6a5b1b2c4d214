#pragma once

#include <atomic>
#include <cstdint>

namespace gyre::events {

/// Threads: any may read them.
struct Counters {
  std::atomic<std::uint64_t> backlog = 0;  ///< Events of this node's connections that are waiting.
  std::atomic<std::uint64_t> outbox = 0;   ///< Those of the whole cluster, as last seen.
  std::atomic<std::uint64_t> delivered = 0;
  std::atomic<std::uint64_t> failed_attempts = 0;  ///< POSTs.
  std::atomic<std::uint64_t> lost = 0;
};

}  // namespace gyre::events
