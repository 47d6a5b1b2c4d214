#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/engine/occupancy.hpp"
#include "server/engine/redis/shards.hpp"
#include "server/engine/remote.hpp"

// The parts of the Redis engine. Each has its own source file, with its scripts. They borrow their
// arguments.

namespace gyre::redis {

/// Every publication goes to Redis and comes back by pub/sub, even to the publisher's own node, so
/// all nodes see Redis's order.
std::unique_ptr<Broker> make_broker(const Shards& shards, const Clock& clock,
                                    const std::string& node_id);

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
