#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_set>

#include "writer/writer.hpp"

namespace gyre {

/// The writers of one loop whose sinks have refused bytes. Knowing them, it can add up what they
/// hold without a look at any other, and without a count on the way of each packet.
///
/// Threads: that loop's. Ownership: borrows the writers; remove each before destroying it.
class StalledWriters {
 public:
  struct Totals {
    std::int64_t writers = 0;
    std::int64_t bytes = 0;
  };

  void add(const Writer& writer) { writers_.insert(&writer); }
  void remove(const Writer& writer) { writers_.erase(&writer); }

  /// Also forgets those that have caught up.
  Totals tally() {
    Totals totals;
    std::erase_if(writers_, [&](const Writer* writer) {
      const std::size_t bytes = writer->stalled_bytes();
      totals.bytes += static_cast<std::int64_t>(bytes);
      return bytes == 0;
    });
    totals.writers = std::ssize(writers_);
    return totals;
  }

 private:
  std::unordered_set<const Writer*> writers_;
};

}  // namespace gyre
