#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "server/engine/maps.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The maps of a single node. It completes each call before returning. The state is read in
/// ascending order of its keys' bytes, and a cursor is the last key of a page.
///
/// A map is forgotten once it has no keys, changes or idempotency keys, and is unused: at once
/// without a stream, and otherwise after its `meta_ttl`. If it has none, that is after
/// kEmptyStreamTtl without a read, a write or a subscriber.
///
/// Threads: any. Ownership: borrows the clock, and the broker through which it reports changes.
class MemoryMapStore final : public MapStore {
 public:
  MemoryMapStore(const Clock& clock, MemoryBroker& broker);
  ~MemoryMapStore() override;

  void write(std::string_view channel, proto::Publication change, const MapRules& rules,
             const MapWriteOptions& options, EngineCompletion<MapWriteResult> done) override;
  void read_state(std::string_view channel, const MapRules& rules, const MapStateQuery& query,
                  EngineCompletion<MapPage> done) override;
  void read_changes(std::string_view channel, const MapRules& rules, const MapChangesQuery& query,
                    EngineCompletion<MapPage> done) override;
  void clear(std::string_view channel, const MapRules& rules, EngineCompletion<Done> done) override;

  /// Sets the memory limit, which is unlimited at first. A write that would pass it is refused.
  /// Maps that were only read may take an eighth of it, and are then evicted.
  void limit_memory(std::size_t bytes);
  /// The approximate memory of the maps, with their changes and idempotency keys.
  std::size_t memory_bytes() const;

  /// Removes a few hundred expired keys, or frees as much of what has expired or was cleared. Once
  /// the broker is started, call it every second, and again while it returns true, on one thread.
  bool expire();
  /// Roughly the bytes that expire() has freed since the last call. For the same thread.
  std::size_t take_expired_bytes();

 private:
  struct Shards;

  std::unique_ptr<Shards> shards_;
};

}  // namespace gyre
