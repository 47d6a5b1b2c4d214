#include "server/engine/redis/trial.hpp"

#include <array>
#include <chrono>
#include <utility>
#include <vector>

#include "server/engine/redis/occupancy.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

/// Calls that are made together, and whose results matter only if they are errors.
class TrialCalls {
 public:
  explicit TrialCalls(Loop& loop) : loop_{loop} {}

  template <class T>
  EngineCompletion<T> add() {
    return [done = answers_.emplace_back(loop_).completion()](const EngineResult<T>& result) {
      result ? done(Done{}) : done(result.error());
    };
  }

  Async<EngineResult<Done>> first_error() {
    for (Future<EngineResult<Done>>& answer : answers_) {
      EngineResult<Done> result = co_await answer;
      if (!result) co_return result;
    }
    co_return Done{};
  }

 private:
  Loop& loop_;
  std::vector<Future<EngineResult<Done>>> answers_;
};

std::string name_on_shard(std::size_t index, std::size_t count, const std::string& node_id) {
  for (int number = 0;; ++number) {
    std::string name = "trial." + node_id + '.' + std::to_string(number);
    if (shard_of(name, count) == index) return name;
  }
}

// The second publication has a delta's base, and trims the history.
void try_broker(Broker& broker, const std::string& channel, TrialCalls& calls) {
  constexpr Retention kRetention{.size = 1, .ttl = 60s, .meta_ttl = 60s};
  for (const PublishOptions& options :
       {PublishOptions{kRetention, false, "stored"}, PublishOptions{kRetention, true},
        PublishOptions{.idempotency_key = "passed"}}) {
    broker.publish(channel, {.data = "0"}, options, calls.add<proto::StreamPosition>());
  }
  broker.history(channel, {.limit = 1, .meta_ttl = 60s}, calls.add<HistoryPage>());
}

void try_presence(PresenceStore& presence, const std::string& channel, TrialCalls& calls) {
  presence.add(channel, {.user = "trial", .client = "trial"}, calls.add<Done>());
  presence.list(channel, {}, calls.add<PresencePage>());
  presence.remove(channel, "trial", calls.add<Done>());
}

// A user comes and goes, and the node leaves.
void try_occupancy(RedisOccupancy occupancy, TrialCalls& calls) {
  occupancy.report(
      {}, {.holder = "trial", .sequence = 1, .changes = {{"utrial", true}}, .closing = true},
      calls.add<OccupancyStore::Receipt>());
}

Async<EngineResult<Done>> try_shard(Loop& loop, Shard& shard, EngineParts parts, std::string name) {
  TrialCalls calls{loop};
  if (parts.broker != nullptr) try_broker(*parts.broker, name, calls);
  try_presence(*parts.presence, name, calls);
  try_occupancy(RedisOccupancy{shard, name}, calls);
  const std::array buckets{config::Bucket{.rate = 1, .interval = 1s}};
  parts.buckets->take(name, buckets, calls.add<bool>());

  const KeyGroup keys = shard.names().keys_of(name);
  shard.call({keys.slot,
              nullptr,
              {"DEL", keys.key("top"), keys.key("history"), keys.key("result.stored"),
               keys.key("result.passed"), keys.key("buckets"), keys.key("state")}},
             calls.add<Reply>());

  const EngineResult<Done> result = co_await calls.first_error();
  if (result) co_return Done{};
  co_return EngineError{"Redis " + shard.label() +
                        " cannot run Gyre's scripts: " + result.error().message};
}

}  // namespace

Async<EngineResult<Done>> try_scripts(const Shards& shards, EngineParts parts,
                                      std::string node_id) {
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (shards[i]->condition().refuses_writes) continue;
    auto trying = try_shard(shards.front()->loop(), *shards[i], parts,
                            name_on_shard(i, shards.size(), node_id));
    EngineResult<Done> result = co_await trying;
    if (!result) co_return result;
  }
  co_return Done{};
}

}  // namespace gyre::redis
