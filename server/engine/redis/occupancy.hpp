#pragma once

#include "server/engine/occupancy.hpp"
#include "server/engine/redis/shards.hpp"

namespace gyre::redis {

/// All keys are in one slot, so that the script that detects an event also stores it, and versions
/// have a single order. Borrows the shard.
class RedisOccupancy final : public OccupancyStore {
 public:
  /// `owner` names the group of keys.
  explicit RedisOccupancy(Shard& shard, std::string_view owner = "events")
      : shard_{shard}, keys_{shard.names().keys_of(owner)} {}

  void report(const Rules& rules, const Report& report, EngineCompletion<Receipt> done) override;
  void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
            EngineCompletion<Page> done) override;

 private:
  Request request_for(const Script& script) const;

  Shard& shard_;
  const KeyGroup keys_;
};

}  // namespace gyre::redis
