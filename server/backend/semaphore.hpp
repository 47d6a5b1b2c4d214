#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>

#include "server/runtime/async.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {

/// The right to have one call in progress. It is released when its last copy is destroyed, which
/// may happen on any thread.
using Permit = std::shared_ptr<void>;

/// A counting semaphore for coroutines. Callers wait in a bounded queue and get their permits in
/// order of arrival.
///
/// Threads: any loop. Ownership: outlives its waiters. A permit may outlive it.
class Semaphore {
 public:
  enum class Error { queue_full, timed_out };

  static constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();
  /// The queue also counts as full once its waiters hold this many bytes.
  static constexpr MemoryShare kMaxWaitingBytes = memory_shares::kLargeBacklog;

  Semaphore(std::size_t count, std::size_t max_waiting);

  /// `bytes` is the memory that the caller holds while it waits. A wait that times out, or whose
  /// coroutine is destroyed, leaves the queue in O(1).
  Async<Expected<Permit, Error>> acquire(Loop& loop, std::optional<Duration> timeout,
                                         std::size_t bytes = 0);

  /// Whether a permit is free now. Another thread may still take it first.
  bool has_free() const;

 private:
  struct State;
  class HeldPermit;
  struct PendingAcquire;

  const std::shared_ptr<State> state_;
};

}  // namespace gyre
