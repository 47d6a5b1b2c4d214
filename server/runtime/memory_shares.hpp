#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "server/runtime/process.hpp"

namespace gyre {

/// A bound in bytes that follows memory_limit().
///
/// Threads: any.
struct MemoryShare {
  std::size_t bytes() const { return std::min(memory_limit() / divisor, max_bytes); }

  /// For a bound that has an option: its value wins over the share.
  std::size_t unless_set(std::optional<std::int64_t> option) const {
    return option ? static_cast<std::size_t>(*option) : bytes();
  }

  std::size_t divisor = 1;
  std::size_t max_bytes = std::numeric_limits<std::size_t>::max();
};

/// How the node's memory is shared out. docs/limits.md has the same table.
namespace memory_shares {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

// Clients and callers can keep all of these full at the same time.

inline constexpr MemoryShare kHistory{4, 1024 * kMiB};
inline constexpr MemoryShare kClientQueues{8, 512 * kMiB};
/// Unsent bytes in the kernel, which a cgroup is charged for as well.
inline constexpr MemoryShare kSendBuffers{16};
/// The bodies of all the API calls in progress.
inline constexpr MemoryShare kApiBodies{16};
/// Headers, bodies and messages that have begun to arrive from anyone else.
inline constexpr MemoryShare kUnfinishedInput{32};

/// Connections get what the shares above leave of this. The rest is for the program itself, the
/// allocator's waste and short-lived work.
inline constexpr std::size_t kSharedOutPercent = 80;

// These bound the parts of that short-lived work.

inline constexpr MemoryShare kApiBody{32, 64 * kMiB};
inline constexpr MemoryShare kBatchResponse{16, 256 * kMiB};
/// The long responses of all API calls, from their first piece until they have been sent.
inline constexpr MemoryShare kApiResponses{16};
/// The queues of all channels that have a medium.
inline constexpr MemoryShare kMediumQueues{16};
/// Those of one listener that have begun.
inline constexpr MemoryShare kTlsHandshakes{32};

// These bound one queue that fills only while another server or the disk is behind. A node with a
// remote engine keeps no history in memory, so the engine's queues use the room of kHistory.

inline constexpr MemoryShare kBacklog{32, 64 * kMiB};
inline constexpr MemoryShare kLargeBacklog{16, 256 * kMiB};

}  // namespace memory_shares
}  // namespace gyre
