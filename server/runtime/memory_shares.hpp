#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "server/runtime/process.hpp"

namespace gyre {

/// A limit in bytes: a fraction of memory_limit(), with an upper bound.
///
/// Threads: any.
struct MemoryShare {
  std::size_t bytes() const { return std::min(memory_limit() / divisor, max_bytes); }

  /// The value of `option` if the operator has set it, and otherwise bytes().
  std::size_t unless_set(std::optional<std::int64_t> option) const {
    return option ? static_cast<std::size_t>(*option) : bytes();
  }

  std::size_t divisor = 1;
  std::size_t max_bytes = std::numeric_limits<std::size_t>::max();
};

/// How the node's memory is divided. docs/limits.md has the same table.
namespace memory_shares {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

// Clients and callers can keep all of these full at the same time.

inline constexpr MemoryShare kHistory{4, 1024 * kMiB};
/// It is set aside only on a node that keeps maps in memory.
inline constexpr MemoryShare kMaps{8, 1024 * kMiB};
inline constexpr MemoryShare kClientQueues{8, 512 * kMiB};
/// Unsent bytes in the kernel's socket buffers, which also count against a cgroup's limit.
inline constexpr MemoryShare kSendBuffers{16};
/// Linux slows down every TCP connection on the machine once their buffers hold a sixteenth of its
/// memory. So that share is at most half of this, whatever the node's own limit is.
inline std::size_t send_buffer_bytes() {
  return std::min(kSendBuffers.bytes(), physical_memory() / 32);
}

/// The bodies of all the API calls in progress.
inline constexpr MemoryShare kApiBodies{16};
/// Partly received headers, bodies and messages, other than API bodies.
inline constexpr MemoryShare kUnfinishedInput{32};

/// The shares above and the connections together may use this much of the memory. The rest is for
/// the program itself, allocator overhead and short-lived work.
inline constexpr std::size_t kBudgetedPercent = 80;

// These limit that short-lived work.

inline constexpr MemoryShare kApiBody{32, 64 * kMiB};
inline constexpr MemoryShare kBatchResponse{16, 256 * kMiB};
/// The long responses of all API calls, from their first piece until they have been sent.
inline constexpr MemoryShare kApiResponses{16};
/// The queues of all channels that have a medium.
inline constexpr MemoryShare kMediumQueues{16};
/// The keys that clients track in shared polls.
inline constexpr MemoryShare kTrackedKeys{16};
/// The handshakes in progress on one listener.
inline constexpr MemoryShare kTlsHandshakes{32};

// Each of these limits one queue that fills only while another server or the disk is slow. A node
// with a remote engine keeps no history in memory, so those queues use the share of kHistory.

inline constexpr MemoryShare kBacklog{32, 64 * kMiB};
inline constexpr MemoryShare kLargeBacklog{16, 256 * kMiB};

}  // namespace memory_shares
}  // namespace gyre
