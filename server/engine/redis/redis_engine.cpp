#include "server/engine/redis/redis_engine.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "server/engine/redis/broker.hpp"
#include "server/engine/redis/buckets.hpp"
#include "server/engine/redis/occupancy.hpp"
#include "server/engine/redis/presence.hpp"
#include "server/engine/redis/records.hpp"
#include "server/engine/redis/shards.hpp"
#include "server/engine/redis/trial.hpp"

namespace gyre::redis {
namespace {

/// Gathers the outcomes of one call on each shard, from any thread.
class Outcomes {
 public:
  Outcomes(std::size_t count, EngineCompletion<Done> done) : left_{count}, done_{std::move(done)} {}

  void add(const EngineResult<Done>& outcome) {
    {
      const std::lock_guard lock{mutex_};
      if (first_failure_) first_failure_ = outcome;
      if (--left_ > 0) return;
    }
    done_(first_failure_);
  }

 private:
  std::mutex mutex_;
  std::size_t left_;
  EngineResult<Done> first_failure_ = Done{};
  EngineCompletion<Done> done_;
};

/// The node messages that go through one shard. The shard subscribes to them only once this has
/// been started.
class ShardControl final : public ControlChannel {
 public:
  ShardControl(Shard& shard, const std::string& node_id) : shard_{shard}, node_id_{node_id} {}

  const Names& names() const { return shard_.names(); }
  ControlListener& listener() const { return *listener_; }

  void start(ControlListener& listener) override {
    listener_ = &listener;
    shard_.listen(node_id_);
    shard_.want(names().control_topic({}));
    shard_.want(names().control_topic(node_id_));
  }

  void send(std::string_view node, std::string_view message, EngineCompletion<Done> done) override {
    publish(node, message, ignoring_reply(std::move(done)));
  }

  // A server of a Cluster counts only its own connections. And since this node listens too, a count
  // of zero is not of all listeners either.
  void send_and_count(std::string_view message, EngineCompletion<ListenerCount> done) override {
    const auto read_count = [this](Value reply) -> ListenerCount {
      if (shard_.is_cluster() || reply.integer() <= 0) return std::nullopt;
      return static_cast<std::size_t>(reply.integer());
    };
    publish({}, message, reading<ListenerCount>(read_count, std::move(done)));
  }

 private:
  void publish(std::string_view node, std::string_view message, EngineCompletion<Reply> done) {
    // A long message must not overrun a feed. A short one, such as an order, needs no room.
    constexpr std::size_t kLongMessageBytes = std::size_t{32} << 10;
    shard_.call({.arguments = {"PUBLISH", names().control_topic(node), message},
                 .feed_bytes = message.size() >= kLongMessageBytes ? message.size() : 0},
                std::move(done));
  }

  Shard& shard_;
  const std::string& node_id_;
  ControlListener* listener_ = nullptr;
};

// What concerns the whole cluster is on the first shard, which adding others does not change.
class RedisEngine final : public RemoteEngine, private TopicListener {
 public:
  RedisEngine(const config::Redis& config, LoopGroup& loops, std::string node_id)
      : node_id_{std::move(node_id)},
        shards_{make_shards(config, loops)},
        broker_{shards_, loops.clock(), node_id_},
        presence_{shards_, config.presence_ttl} {
    for (const auto& shard : shards_) controls_.emplace_back(*shard, node_id_);
  }

  EngineParts parts() override {
    EngineParts parts{&broker_, &presence_, &controls_.front(), &records_, &buckets_, &occupancy_};
    for (ShardControl& control : controls_) parts.shard_controls.push_back(&control);
    return parts;
  }

  void open(EngineCompletion<Done> done) override {
    first_shard().loop().post([this, done = std::move(done)] { opening_ = open_and_try(done); });
  }

  bool refuses_writes() const override {
    return std::ranges::any_of(shards_,
                               [](const auto& shard) { return shard->condition().refuses_writes; });
  }

  std::optional<std::string> unhealthy_reason() const override {
    for (const auto& shard : shards_) {
      if (auto cause = shard->unhealthy_reason()) return cause;
    }
    return std::nullopt;
  }

  void drain(Completion<Done> done) override {
    const auto outcomes = std::make_shared<Outcomes>(
        shards_.size(), [done = std::move(done)](const auto& /*outcome*/) { done(Done{}); });
    for (const auto& shard : shards_) shard->drain(std::bind_front(&Outcomes::add, outcomes));
  }

 private:
  // Each shard's work falls to one loop, and the loops take turns.
  Shards make_shards(const config::Redis& config, const LoopGroup& loops) {
    TopicListener& listener = *this;
    Shards shards;
    for (const config::RedisShard& shard : config.shards) {
      Loop& loop = loops[shards.size() % loops.size()];
      shards.push_back(std::make_unique<Shard>(shard, loop, listener, config.prefix));
    }
    return shards;
  }

  Async<> open_and_try(EngineCompletion<Done> done) {
    Future<EngineResult<Done>> opened{first_shard().loop()};
    const auto outcomes = std::make_shared<Outcomes>(shards_.size(), opened.completion());
    for (const auto& shard : shards_) shard->open(std::bind_front(&Outcomes::add, outcomes));
    EngineResult<Done> result = co_await opened;

    EngineParts in_use = parts();
    if (!broker_.started()) in_use.broker = nullptr;
    if (result) result = co_await try_scripts(shards_, in_use, node_id_);
    done(std::move(result));
    co_return Done{};
  }

  Shard& first_shard() const { return *shards_.front(); }

  // Each shard has a Names object of its own, whose address tells which shard is calling.
  ControlListener& listener_of(const Names& names) const {
    const auto is_its = [&](const ShardControl& control) { return &control.names() == &names; };
    return std::ranges::find_if(controls_, is_its)->listener();
  }

  void on_message(const Names& names, std::string_view topic, std::string_view payload) override {
    if (const auto channel = names.channel_of(topic)) return broker_.on_message(*channel, payload);
    listener_of(names).on_control(payload);
  }

  void on_gap(const Names& names, std::string_view topic, bool mended) override {
    if (const auto channel = names.channel_of(topic)) return broker_.on_gap(*channel, !mended);
    if (mended) listener_of(names).on_control_gap();
  }

  const std::string node_id_;
  const Shards shards_;
  RedisBroker broker_;
  RedisPresence presence_;
  RedisRecords records_{first_shard()};
  RedisBuckets buckets_{shards_};
  RedisOccupancy occupancy_{first_shard()};
  std::deque<ShardControl> controls_;  // By shard.
  Async<> opening_;
};

}  // namespace
}  // namespace gyre::redis

namespace gyre {

std::unique_ptr<RemoteEngine> make_redis_engine(const config::Redis& config, LoopGroup& loops,
                                                const std::string& node_id) {
  return std::make_unique<redis::RedisEngine>(config, loops, node_id);
}

}  // namespace gyre
