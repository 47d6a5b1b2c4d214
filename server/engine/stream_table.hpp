#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "server/engine/memory_stream.hpp"
#include "server/engine/sharded.hpp"

namespace gyre {

/// Streams by channel, and an agenda that says which to look at next for expiry.
///
/// Each stream has one entry on the agenda, never later than its next deadline. Using a stream
/// nearly always postpones that deadline, so the entry stays put and is moved only when its time
/// comes: once per TTL, not once per publication.
///
/// Threads: one at a time.
class StreamTable {
 public:
  /// Calls `action` on the channel's stream as it stands at `now`, a new one if there is none.
  template <class Action>
  void use(std::string_view channel, TimePoint now, Action action) {
    Slot& slot = find_or_create(channel, now);
    action(slot.stream);
    if (slot.stream.next_deadline() < slot.entry->first) reschedule(slot);
  }

  /// Creates no stream, and prolongs none.
  MemoryStream::Publications take_publications(std::string_view channel);

  /// Removes what has expired, until about `budget` streams and publications are dealt with, and
  /// returns how many were. The publications go to `expired`, to be freed under no lock.
  std::size_t expire(TimePoint now, std::size_t budget,
                     std::vector<MemoryStream::Publications>& expired);

  std::size_t size() const { return slots_.size(); }

 private:
  using Agenda = std::multimap<TimePoint, std::string_view>;  // Borrows the keys of slots_.

  struct Slot {
    MemoryStream stream;
    Agenda::iterator entry;
  };

  Slot& find_or_create(std::string_view channel, TimePoint now);
  void reschedule(Slot& slot);

  ByName<Slot> slots_;
  Agenda agenda_;
};

}  // namespace gyre
