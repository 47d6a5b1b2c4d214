#pragma once

#include <cstddef>
#include <mutex>
#include <set>
#include <unordered_set>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Bounds what the blocked writers of all loops hold together. Past the limit, those that hold the
/// most are evicted, each by its own loop. A writer whose sink takes all it is offered never gets
/// here.
///
/// Threads: as marked. Ownership: borrows the loops; outlives their running, and their writers.
class QueueBudget {
 public:
  /// Before the loops run.
  QueueBudget(LoopGroup& loops, std::size_t limit);

  /// Any thread.
  void set_limit(std::size_t limit);

  /// On the writer's loop. `before` is the `bytes` of the last call for it, or zero.
  void rebook(std::size_t loop_index, Writer& writer, std::size_t before, std::size_t bytes);

 private:
  struct Booking {
    bool operator<(const Booking& other) const;

    std::size_t bytes;
    Writer* writer;
    std::size_t loop_index;
  };

  void condemn_excess(Wakeups& wakeups);
  void evict_condemned(std::size_t loop_index);
  Writer* take_condemned(std::size_t loop_index);

  LoopGroup& loops_;

  std::mutex mutex_;
  std::size_t limit_;
  std::size_t total_ = 0;  // Of the bookings.
  std::set<Booking> bookings_;
  std::vector<std::unordered_set<Writer*>> condemned_;  // By loop. They have no booking.
};

}  // namespace gyre
