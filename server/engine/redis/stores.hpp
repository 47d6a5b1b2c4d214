#pragma once

#include <memory>
#include <string_view>

#include "server/engine/occupancy.hpp"
#include "server/engine/redis/shards.hpp"
#include "server/engine/remote.hpp"

// What the engine keeps in Redis besides history. Each store has its own source file, with its
// scripts. The stores borrow the shards.

namespace gyre::redis {

/// An entry expires `ttl` after it was last written, by Redis's clock, so the entries of a dead
/// node disappear by themselves.
std::unique_ptr<PresenceStore> make_presence_store(const Shards& shards, Duration ttl);

/// Keeps the records in one hash.
std::unique_ptr<RecordStore> make_record_store(Shard& shard);

/// A bucket is stored as the time, by Redis's clock, at which it will be full again. An account
/// whose buckets are all full takes no memory.
std::unique_ptr<BucketStore> make_bucket_store(const Shards& shards);

/// `owner` names the group of keys. They are all in one slot, so that the script that detects an
/// event also stores it, and versions have a single order.
std::unique_ptr<OccupancyStore> make_occupancy_store(Shard& shard, std::string_view owner);

}  // namespace gyre::redis
