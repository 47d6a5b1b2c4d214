#include "server/engine/redis/redis_engine.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include "server/engine/call_group.hpp"
#include "server/engine/redis/map_store.hpp"
#include "server/engine/redis/parts.hpp"
#include "server/engine/redis/script_check.hpp"

namespace gyre::redis {
namespace {

/// Carries node messages through one shard. The shard subscribes to them only after start().
class ShardControl final : public ControlChannel {
 public:
  ShardControl(Shard& shard, const std::string& node_id) : shard_{shard}, node_id_{node_id} {}

  void start(ControlListener& listener) override {
    shard_.carry_control_messages(node_id_, listener);
  }

  void send(std::string_view node, std::string_view message, EngineCompletion<Done> done) override {
    publish(node, message, ignoring_reply(std::move(done)));
  }

  // The count is unusable in a Cluster, where a server counts only its own connections. A count of
  // zero is incomplete too, since this node listens.
  void send_and_count(std::string_view message, EngineCompletion<ListenerCount> done) override {
    const auto read_count = [this](Value reply) -> ListenerCount {
      if (shard_.is_cluster() || reply.integer() <= 0) return std::nullopt;
      return static_cast<std::size_t>(reply.integer());
    };
    publish({}, message, map_reply<ListenerCount>(read_count, std::move(done)));
  }

 private:
  void publish(std::string_view node, std::string_view message, EngineCompletion<Reply> done) {
    // A long message needs flow control, or it could overrun a subscriber. A short one, such as an
    // order, is never held back.
    constexpr std::size_t kLongMessageBytes = std::size_t{32} << 10;
    shard_.call({.arguments = {"PUBLISH", shard_.names().control_topic(node), message},
                 .pubsub_bytes = message.size() >= kLongMessageBytes ? message.size() : 0},
                std::move(done));
  }

  Shard& shard_;
  const std::string& node_id_;
};

// Whatever concerns all nodes is kept on the first shard, which adding shards does not change.
class RedisEngine final : public RemoteEngine {
 public:
  RedisEngine(const config::Redis& config, LoopGroup& loops, std::string node_id,
              std::string publisher_id)
      : node_id_{std::move(node_id)},
        publisher_id_{std::move(publisher_id)},
        shards_{make_shards(config, loops)},
        broker_{make_broker(shards_, loops.clock(), publisher_id_)},
        presence_{make_presence_store(shards_, config.presence_ttl)},
        maps_{std::make_unique<RedisMapStore>(shards_, config, loops.clock())} {
    for (const auto& shard : shards_) controls_.emplace_back(*shard, node_id_);
  }

  EngineParts parts() override {
    EngineParts parts{broker_.get(),  presence_.get(),  &controls_.front(), records_.get(),
                      buckets_.get(), occupancy_.get(), maps_.get()};
    for (ShardControl& control : controls_) parts.shard_controls.push_back(&control);
    return parts;
  }

  void open(EngineCompletion<Done> done) override {
    first_shard().loop().post([this, done = std::move(done)] { opening_ = open_and_check(done); });
  }

  bool refuses_writes() const override {
    return std::ranges::any_of(shards_,
                               [](const auto& shard) { return shard->health().refuses_writes; });
  }

  std::optional<std::string> unhealthy_reason() const override {
    for (const auto& shard : shards_) {
      if (auto cause = shard->unhealthy_reason()) return cause;
    }
    return std::nullopt;
  }

  void drain(Completion<Done> done) override {
    const auto remaining = std::make_shared<std::atomic<std::size_t>>(shards_.size());
    for (const auto& shard : shards_) {
      shard->drain([remaining, done](Done) {
        if (--*remaining == 0) done(Done{});
      });
    }
  }

 private:
  // Each shard runs on one loop. The loops are assigned in rotation.
  static Shards make_shards(const config::Redis& config, const LoopGroup& loops) {
    Shards shards;
    for (const config::RedisShard& shard : config.shards) {
      Loop& loop = loops[shards.size() % loops.size()];
      shards.push_back(std::make_unique<Shard>(shard, loop, config.prefix));
    }
    return shards;
  }

  Async<> open_and_check(EngineCompletion<Done> done) {
    CallGroup opening{first_shard().loop()};
    for (const auto& shard : shards_) shard->open(opening.add());
    EngineResult<Done> result = co_await opening.wait();
    if (result) {
      EngineParts used = parts();
      if (!maps_->is_enabled()) used.maps = nullptr;
      auto checking = check_scripts(shards_, std::move(used), node_id_);
      result = co_await checking;
    }
    if (result) maps_->on_opened();
    done(std::move(result));
    co_return Done{};
  }

  Shard& first_shard() const { return *shards_.front(); }

  const std::string node_id_;
  const std::string publisher_id_;
  const Shards shards_;
  const std::unique_ptr<Broker> broker_;
  const std::unique_ptr<PresenceStore> presence_;
  const std::unique_ptr<RedisMapStore> maps_;
  const std::unique_ptr<RecordStore> records_ = make_record_store(first_shard());
  const std::unique_ptr<BucketStore> buckets_ = make_bucket_store(shards_);
  const std::unique_ptr<OccupancyStore> occupancy_ = make_occupancy_store(first_shard(), "events");
  std::deque<ShardControl> controls_;  // By shard.
  Async<> opening_;
};

}  // namespace
}  // namespace gyre::redis

namespace gyre {

std::unique_ptr<RemoteEngine> make_redis_engine(const config::Redis& config, LoopGroup& loops,
                                                const std::string& node_id,
                                                const std::string& publisher_id) {
  return std::make_unique<redis::RedisEngine>(config, loops, node_id,
                                              publisher_id.empty() ? node_id : publisher_id);
}

}  // namespace gyre
