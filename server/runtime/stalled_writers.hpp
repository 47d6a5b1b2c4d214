#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "writer/writer.hpp"

namespace gyre {

class QueueBudget;

/// The writers of one loop whose sinks refuse bytes. Only these are tracked, so that accounting for
/// queued bytes costs the other writers nothing.
///
/// Threads: that loop's. Ownership: borrows the writers; remove each before destroying it.
class StalledWriters {
 public:
  struct Totals {
    std::int64_t writers = 0;
    std::int64_t bytes = 0;
  };

  /// Call it before any writer stalls. `budget` must outlive the writers.
  void charge_to(QueueBudget& budget, std::size_t loop_index) {
    budget_ = &budget;
    loop_index_ = loop_index;
  }

  /// Takes the arguments of WriterHost::on_stall(). If `writer` now holds more than before, it or
  /// other writers may be evicted.
  void update(Writer& writer, std::size_t small_bytes, const LargePacketChanges& large);
  void remove(Writer& writer) { update(writer, 0, {}); }

  /// Loops share large packets, so only the first loop includes them, on behalf of all.
  Totals totals() const;

 private:
  std::unordered_map<Writer*, std::size_t> reported_;  // What the budget was last told.
  QueueBudget* budget_ = nullptr;
  std::size_t loop_index_ = 0;
};

}  // namespace gyre
