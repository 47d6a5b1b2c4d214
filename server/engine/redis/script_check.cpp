#include "server/engine/redis/script_check.hpp"

#include <array>
#include <chrono>

#include "server/engine/call_group.hpp"
#include "server/engine/maps.hpp"
#include "server/engine/redis/parts.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

std::string name_on_shard(std::size_t index, std::size_t count, const std::string& node_id) {
  for (int number = 0;; ++number) {
    std::string name = "trial." + node_id + '.' + std::to_string(number);
    if (shard_of(name, count) == index) return name;
  }
}

// The second publication has a delta base, and trims the history.
void check_broker(Broker& broker, const std::string& channel, CallGroup& calls) {
  constexpr Retention kRetention{.size = 1, .ttl = 60s, .meta_ttl = 60s};
  for (const PublishOptions& options :
       {PublishOptions{kRetention, false, "stored"}, PublishOptions{kRetention, true},
        PublishOptions{.idempotency_key = "passed"}}) {
    broker.publish(channel, {.data = "0"}, options, calls.add<proto::StreamPosition>());
  }
  broker.history(channel, {.limit = 1, .meta_ttl = 60s}, calls.add<HistoryPage>());
}

void check_presence(PresenceStore& presence, const std::string& channel, CallGroup& calls) {
  presence.add(channel, {.user = "trial", .client = "trial"}, calls.add());
  presence.list(channel, {}, 1, calls.add<PresencePage>());
  presence.remove(channel, "trial", calls.add());
}

// The second write trims the changes. The map is persistent, so that it is not scheduled.
void check_maps(MapStore& maps, const std::string& channel, CallGroup& calls) {
  constexpr MapRules kRules{.stream_size = 1, .stream_ttl = 60s, .idempotency_ttl = 60s};
  maps.write(channel, {.key = "a"}, kRules, {}, calls.add<MapWriteResult>());
  maps.write(channel, {.key = "b"}, kRules, {}, calls.add<MapWriteResult>());
  maps.read_state(channel, kRules, {.size = {1}}, calls.add<MapPage>());
  maps.read_changes(channel, kRules, {.size = {1}}, calls.add<MapPage>());
  maps.write(channel, {.removed = true, .key = "a"}, kRules, {}, calls.add<MapWriteResult>());
  maps.clear(channel, kRules, calls.add());
}

// A user comes and goes, and the node leaves.
void check_occupancy(OccupancyStore& occupancy, CallGroup& calls) {
  occupancy.report(
      {}, {.holder = "trial", .sequence = 1, .changes = {{"utrial", true}}, .closing = true},
      calls.add<OccupancyStore::Receipt>());
}

Async<EngineResult<Done>> check_shard(Loop& loop, Shard& shard, EngineParts parts,
                                      std::string name) {
  CallGroup calls{loop};
  if (parts.maps != nullptr) check_maps(*parts.maps, name, calls);
  if (shard.carries_publications()) check_broker(*parts.broker, name, calls);
  check_presence(*parts.presence, name, calls);
  check_occupancy(*make_occupancy_store(shard, name), calls);
  const std::array buckets{config::Bucket{.rate = 1, .interval = 1s}};
  parts.buckets->take(name, buckets, calls.add<bool>());

  const KeyGroup keys = shard.names().keys_of(name);
  shard.call({keys.slot,
              nullptr,
              {"DEL", keys.key("top"), keys.key("history"), keys.key("result.stored"),
               keys.key("result.passed"), keys.key("buckets"), keys.key("state")}},
             calls.add<Reply>());
  if (parts.maps != nullptr)
    shard.call({keys.slot, nullptr, {"DEL", keys.key("map-cleared")}}, calls.add<Reply>());

  const EngineResult<Done> result = co_await calls.wait();
  if (result) co_return Done{};
  co_return EngineError{"Redis " + shard.label() +
                        " cannot run Gyre's scripts: " + result.error().message};
}

}  // namespace

Async<EngineResult<Done>> check_scripts(const Shards& shards, EngineParts parts,
                                        std::string node_id) {
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (const auto risk = parts.maps != nullptr ? shards[i]->eviction_risk() : std::nullopt)
      co_return EngineError{"maps would lose keys: " + *risk};
    if (shards[i]->health().refuses_writes) continue;
    auto checking = check_shard(shards.front()->loop(), *shards[i], parts,
                                name_on_shard(i, shards.size(), node_id));
    EngineResult<Done> result = co_await checking;
    if (!result) co_return result;
  }
  co_return Done{};
}

}  // namespace gyre::redis
