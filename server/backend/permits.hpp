#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>

#include "server/runtime/async.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {

/// The right to have one call under way. It goes back with its last copy, on any thread.
using Permit = std::shared_ptr<void>;

/// A fixed number of permits in a Channel, and the bounded line of those who wait for one. They are
/// served in order of arrival.
///
/// Threads: any loop. Ownership: outlives the waits; permits may outlive it.
class Permits {
 public:
  enum class Denial { line_full, timed_out };

  static constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();
  /// The line is also full once those in it hold so many bytes.
  static constexpr MemoryShare kMaxWaitingBytes = memory_shares::kLargeBacklog;

  Permits(std::size_t count, std::size_t max_waiting);

  /// `bytes` is what the caller holds while it waits. A wait that times out, or whose coroutine is
  /// destroyed, leaves the line in O(1).
  Async<Expected<Permit, Denial>> acquire(Loop& loop, std::optional<Duration> timeout,
                                          std::size_t bytes = 0);

  /// Whether acquire() would not have to wait, unless another thread comes first.
  bool has_free() const;
  std::size_t waiting() const;

 private:
  struct Desk;
  class Loan;
  class Place;

  const std::shared_ptr<Desk> desk_;
};

}  // namespace gyre
