#include "server/engine/memory/map_store.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "server/engine/map_series.hpp"
#include "server/engine/memory/map_table.hpp"
#include "util/sharded.hpp"

namespace gyre {

struct MemoryMapStore::Shards : Sharded<MapTable> {
  Shards(const Clock& clock, MemoryBroker& broker) : context{clock, broker} {}

  /// Returns `work(shard, call)`, which runs under the shard's lock.
  auto locked(Shard& shard, const auto& work) {
    Wakeups wakeups;
    const std::lock_guard lock{shard.mutex};
    return work(shard, MapTable::Call{context, context.clock.now(), wakeups});
  }

  template <class Query>
  MapPage read(std::string_view channel, const MapRules& rules, const Query& query) {
    return locked(of(channel), [&](MapTable& table, const MapTable::Call& call) {
      return table.read(call, channel, rules, query);
    });
  }

  MapTableContext context;

  // These belong to the thread that calls expire().
  std::size_t next_to_expire = 0;  // It rotates, so that no shard starves another.
  std::size_t expired_bytes = 0;
  Duration longest_lag{};  // Since expire() last returned false.
};

MemoryMapStore::MemoryMapStore(const Clock& clock, MemoryBroker& broker)
    : shards_{std::make_unique<Shards>(clock, broker)} {}

MemoryMapStore::~MemoryMapStore() = default;

void MemoryMapStore::write(std::string_view channel, proto::Publication change,
                           const MapRules& rules, const MapWriteOptions& options,
                           EngineCompletion<MapWriteResult> done) {
  done(shards_->locked(shards_->of(channel), [&](MapTable& table, const MapTable::Call& call) {
    return table.write(call, channel, std::move(change), rules, options);
  }));
}

void MemoryMapStore::read_state(std::string_view channel, const MapRules& rules,
                                const MapStateQuery& query, EngineCompletion<MapPage> done) {
  done(shards_->read(channel, rules, query));
}

void MemoryMapStore::read_changes(std::string_view channel, const MapRules& rules,
                                  const MapChangesQuery& query, EngineCompletion<MapPage> done) {
  done(shards_->read(channel, rules, query));
}

void MemoryMapStore::clear(std::string_view channel, const MapRules& /*rules*/,
                           EngineCompletion<Done> done) {
  shards_->locked(shards_->of(channel),
                  [&](MapTable& table, const MapTable::Call& call) { table.clear(call, channel); });
  done(Done{});
}

void MemoryMapStore::limit_memory(std::size_t bytes) {
  shards_->context.limit = static_cast<std::ptrdiff_t>(bytes);
}

std::size_t MemoryMapStore::memory_bytes() const {
  return static_cast<std::size_t>(shards_->context.bytes);
}

bool MemoryMapStore::expire() {
  constexpr int kMaxSteps = 256;
  constexpr std::size_t kMaxBytes = std::size_t{256} << 10;
  Shards& shards = *shards_;
  int steps = 0;
  std::size_t freed = 0;
  const auto is_enough = [&] { return steps >= kMaxSteps || freed >= kMaxBytes; };
  const auto expire_some = [&](MapTable& table, const MapTable::Call& call) {
    for (; !is_enough(); ++steps) {
      const std::optional<MapTable::Expired> expired = table.expire_one(call);
      if (!expired) return;
      freed += expired->freed_bytes;
      shards.longest_lag = std::max(shards.longest_lag, expired->key_lag);
    }
  };
  for (std::size_t visited = 0; visited < Shards::kCount && !is_enough(); ++visited) {
    shards.locked(shards[shards.next_to_expire++ % Shards::kCount], expire_some);
  }
  shards.expired_bytes += freed;
  map_series::cleanup_lag.at().set(std::chrono::duration<double>{shards.longest_lag}.count());
  if (!is_enough()) shards.longest_lag = {};
  return is_enough();
}

std::size_t MemoryMapStore::take_expired_bytes() {
  return std::exchange(shards_->expired_bytes, 0);
}

}  // namespace gyre
