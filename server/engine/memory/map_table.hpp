#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <boost/intrusive/list.hpp>

#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/idempotency_keys.hpp"
#include "server/engine/memory/map.hpp"
#include "server/engine/memory/stream.hpp"
#include "server/runtime/random.hpp"
#include "util/sharded.hpp"

namespace gyre {

/// What all the tables of one store share. Threads: any. Ownership: borrows the clock and broker.
struct MapTableContext {
  const Clock& clock;
  MemoryBroker& broker;
  /// Maps without a stream all have this one, so that an empty one needs no memory.
  const std::string ephemeral_epoch = format_epoch(random_number());

  std::atomic<std::ptrdiff_t> limit = std::numeric_limits<std::ptrdiff_t>::max();
  std::atomic<std::ptrdiff_t> bytes = 0;
  std::atomic<std::ptrdiff_t> unwritten_bytes = 0;  ///< The part of maps that were only read.
};

/// The maps of a group of channels, with their idempotency keys, expiry and memory. It reports
/// each change to the context's broker.
///
/// As in StreamTable, each map has one entry in the expiry queue, which is never later than its
/// next deadline, and is moved only when it comes due.
///
/// Threads: one at a time. Ownership: every call borrows the same context.
class MapTable {
 public:
  /// The arguments that every call has.
  struct Call {
    MapTableContext& context;
    TimePoint now;
    Wakeups& wakeups;
  };

  EngineResult<MapWriteResult> write(const Call& call, std::string_view channel,
                                     proto::Publication change, const MapRules& rules,
                                     const MapWriteOptions& options);

  template <class Query>
  MapPage read(const Call& call, std::string_view channel, const MapRules& rules,
               const Query& query) {
    Slot& slot = find_or_create(call, channel, rules);
    MapPage page = slot.map.read(query);
    after_use(call, slot, rules);
    return page;
  }

  void clear(const Call& call, std::string_view channel);

  /// What one step of expiry did.
  struct Expired {
    std::size_t freed_bytes = 0;
    Duration key_lag{};  ///< If it removed a key, how long that had been expired.
  };
  /// Expires or frees one key, change or map. Returns nothing if nothing is due.
  std::optional<Expired> expire_one(const Call& call);

 private:
  using ExpiryQueue = std::multimap<TimePoint, std::string_view>;  // Borrows the keys of slots_.

  struct Slot : boost::intrusive::list_base_hook<
                    boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    Slot(std::string epoch, const MapRules& rules) : map{std::move(epoch), rules} {}

    std::string_view channel() const { return entry->second; }
    /// Whether its subscribers keep it after `unused_at`, since no `meta_ttl` applies to it.
    bool is_kept_for_subscribers() const;
    TimePoint next_deadline() const;

    MemoryMap map;
    // Its idempotency keys are stored under this, so they are forgotten with the map.
    const std::uint64_t id = random_number();
    ExpiryQueue::iterator entry;
    // Once it has neither keys nor changes, it is forgotten at the later of these.
    TimePoint unused_at;
    TimePoint idempotency_expiry;
    std::ptrdiff_t counted_bytes = 0;  // Its part of the context's bytes.
  };

  /// What is no longer served. It is freed piece by piece, because a map may have a million keys.
  struct Discarded {
    MemoryMap::State state;
    MemoryMap::Changes changes;
  };

  Slot& find_or_create(const Call& call, std::string_view channel, const MapRules& rules);
  EngineResult<MapWriteResult> write_to(const Call& call, Slot& slot, proto::Publication change,
                                        const MapRules& rules, const MapWriteOptions& options);
  static void apply_and_report(const Call& call, Slot& slot, proto::Publication change,
                               MemoryMap::Entry* existing, const MapRules& rules,
                               const MapWriteOptions& options);
  void after_use(const Call& call, Slot& slot, const MapRules& rules);
  void account(const Call& call, Slot& slot);
  static void uncount(const Call& call, Slot& slot);
  void evict_unwritten(const Call& call);
  void discard(Discarded discarded);
  std::optional<std::size_t> free_discarded();
  void erase(const Call& call, Slot& slot);
  void reschedule(Slot& slot);

  ByName<Slot> slots_;
  ExpiryQueue expiry_queue_;
  // The maps that were only read, least recently used first.
  boost::intrusive::list<Slot, boost::intrusive::constant_time_size<false>> unwritten_;
  std::list<Discarded> discarded_;  // No element is empty.
  IdempotencyKeys keys_;
};

}  // namespace gyre
