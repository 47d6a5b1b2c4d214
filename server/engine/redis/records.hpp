#pragma once

#include <string_view>

#include "server/engine/redis/shards.hpp"
#include "server/engine/remote.hpp"

namespace gyre::redis {

/// Keeps the records in a hash on one shard, which it borrows.
class RedisRecords final : public RecordStore {
 public:
  explicit RedisRecords(Shard& shard) : shard_{shard} {}

  void put(const Record& record, IfPresent if_present, EngineCompletion<Done> done) override;
  void read(std::string_view cursor, EngineCompletion<Page> done) override;
  std::optional<std::string> eviction_risk() const override;

 private:
  void run(const Script& script, std::initializer_list<std::string_view> arguments,
           EngineCompletion<Reply> done) const;

  Shard& shard_;
};

}  // namespace gyre::redis
