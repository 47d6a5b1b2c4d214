#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <boost/container/deque.hpp>
#include <boost/intrusive/list.hpp>

#include "server/engine/map_rules.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// One map in memory: its state, its position and its newest changes.
///
/// All keys have the TTL of the last write, so they expire in the order in which they were written.
///
/// Threads: one at a time. It never expires anything itself; its owner checks the deadlines.
class MemoryMap {
 public:
  struct Entry : MapEntry,
                 boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::normal_link>> {
    TimePoint renewed_at;
    StreamVersion version;
  };

  using State = std::map<std::string, Entry, std::less<>>;
  using Changes = boost::container::deque<MapEntry>;

  MemoryMap(std::string epoch, const MapRules& rules)
      : top_{.epoch = std::move(epoch)}, rules_{rules} {}

  const proto::StreamPosition& top() const { return top_; }
  /// Those of the last write.
  const MapRules& rules() const { return rules_; }
  MapSize size() const { return {state_.size(), content_bytes_}; }
  /// The approximate memory of the state and the changes. An entry that is in both counts twice.
  std::size_t memory() const { return state_memory_ + changes_memory_; }

  /// Returns null if the key is absent.
  Entry* find(std::string_view key);

  /// By how much memory() would grow if `change`, which is no removal, were applied.
  std::ptrdiff_t growth_by(const proto::Publication& change, const Entry* existing,
                           const MapWriteOptions& options, const MapRules& rules) const;

  /// Writes or removes a key, whose entry is `existing`, and returns the change as it is stored.
  SharedPublication apply(proto::Publication change, Entry* existing,
                          const MapWriteOptions& options, const MapRules& rules, TimePoint now,
                          std::int64_t unix_ms);
  /// Restarts the entry's TTL.
  void renew(Entry& entry, const MapRules& rules, TimePoint now);

  MapPage read(const MapStateQuery& query) const;
  MapPage read(const MapChangesQuery& query) const;

  // These two are TimePoint::max() if there is nothing to expire.
  TimePoint next_key_expiry() const;
  TimePoint changes_expiry() const { return changes_.empty() ? TimePoint::max() : changes_expiry_; }
  /// The entry that expires first. There must be one.
  Entry& oldest() { return by_renewal_.front(); }

  // These two let the caller free a large map piece by piece. The position does not change.
  State take_state();
  Changes take_changes();

 private:
  void keep_change(MapEntry change, TimePoint now);

  proto::StreamPosition top_;
  MapRules rules_;
  State state_;
  boost::intrusive::list<Entry> by_renewal_;  // The entries of `state_`, oldest first.
  Changes changes_;                           // Consecutive offsets that end at the top.
  TimePoint changes_expiry_;
  std::size_t content_bytes_ = 0;
  std::size_t state_memory_ = 0;
  std::size_t changes_memory_ = 0;
};

/// `now` plus a TTL, which is capped as by capped_ttl().
TimePoint deadline_after(TimePoint now, std::chrono::milliseconds ttl);

}  // namespace gyre
