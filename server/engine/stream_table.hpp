#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include <boost/intrusive/list.hpp>

#include "server/engine/memory_stream.hpp"
#include "server/engine/sharded.hpp"

namespace gyre {

/// Streams by channel, and an agenda that says which to look at next for expiry.
///
/// Each stream has one entry on the agenda, never later than its next deadline. Using a stream
/// nearly always postpones that deadline, so the entry stays put and is moved only when its time
/// comes: once per TTL, not once per publication.
///
/// It also knows what its streams weigh and which are the stalest, for when memory runs short.
///
/// Threads: one at a time.
class StreamTable {
 public:
  /// Calls `action` on the channel's stream as it stands at `now`, a new one if there is none.
  template <class Action>
  void use(std::string_view channel, TimePoint now, Action action) {
    Slot& slot = find_or_create(channel, now);
    const std::uint64_t offset = slot.stream.top().offset;
    action(slot.stream);
    after_use(slot, slot.stream.top().offset != offset, now);
  }

  /// Creates no stream, and prolongs none.
  MemoryStream::Publications take_publications(std::string_view channel);

  /// Removes what has expired, until about `budget` streams and publications are dealt with, and
  /// returns how many were. The publications go to `expired`, to be freed under no lock.
  std::size_t expire(TimePoint now, std::size_t budget,
                     std::vector<MemoryStream::Publications>& expired);

  std::size_t size() const { return slots_.size(); }

  /// About the memory that the publications take, and the streams without them.
  std::size_t publication_bytes() const { return publication_bytes_; }
  std::size_t stream_bytes() const { return stream_bytes_; }

  /// The earliest last publish of a stream that has publications. With none, TimePoint::max().
  TimePoint stalest_publish() const;
  /// Moves that stream's oldest publications to `evicted`, until `bytes` are freed or it has none.
  void evict_publications(std::size_t bytes, std::vector<SharedPublication>& evicted);

  /// The earliest last use of a stream. With none, TimePoint::max().
  TimePoint stalest_use() const;
  /// Removes that stream, and moves its publications to `evicted`. False if there is none.
  bool evict_stream(std::vector<SharedPublication>& evicted);

 private:
  using Agenda = std::multimap<TimePoint, std::string_view>;  // Borrows the keys of slots_.

  struct ByUse;
  struct ByPublish;
  template <class Order>
  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::tag<Order>,
                                       boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  struct Slot : Hook<ByUse>, Hook<ByPublish> {
    MemoryStream stream;
    Agenda::iterator entry;
    TimePoint used;
    TimePoint published;
    std::size_t counted_bytes = 0;  // Its part of publication_bytes_.
  };

  template <class Order>
  using Line = boost::intrusive::list<Slot, boost::intrusive::base_hook<Hook<Order>>,
                                      boost::intrusive::constant_time_size<false>>;

  Slot& find_or_create(std::string_view channel, TimePoint now);
  void after_use(Slot& slot, bool published, TimePoint now);
  void reschedule(Slot& slot);
  void recount(Slot& slot);
  void erase(Slot& slot);

  ByName<Slot> slots_;
  Agenda agenda_;
  Line<ByUse> by_use_;          // All, the stalest first.
  Line<ByPublish> by_publish_;  // Those with publications, likewise.
  std::size_t publication_bytes_ = 0;
  std::size_t stream_bytes_ = 0;
};

}  // namespace gyre
