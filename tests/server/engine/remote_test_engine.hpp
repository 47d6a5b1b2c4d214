#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/sections/nats.hpp"
#include "config/sections/redis.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/loop_threads.hpp"
#include "server/runtime/random.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/redis/servers.hpp"

namespace gyre::testing {

/// One node's engine, on two loops of its own and a real server.
class RemoteTestEngine : public TestEngine {
 public:
  ~RemoteTestEngine() override { threads_.stop(); }

  /// Throws if the engine cannot be opened.
  void start(BrokerListener& listener) override;
  Broker& broker() override { return *engine_->parts().broker; }
  PresenceStore& presence() override { return *engine_->parts().presence; }
  MapStore& maps() override { return *engine_->parts().maps; }

  /// The engine of another node of the same cluster.
  virtual std::unique_ptr<RemoteTestEngine> make_peer() const = 0;

  RemoteEngine& remote() { return *engine_; }
  const std::string& node_id() const { return node_id_; }
  Inbox<std::string>& control_messages() { return control_messages_; }

 protected:
  explicit RemoteTestEngine(config::Redis config);
  explicit RemoteTestEngine(config::Nats config);

  const config::Redis redis_{};
  const config::Nats nats_{};

 private:
  struct ControlMessages final : ControlListener, Inbox<std::string> {
    void on_control(std::string_view message) override { put(std::string{message}); }
    void on_control_gap() override { put("(a gap)"); }
  };

  const std::string node_id_ = random_uuid();
  ControlMessages control_messages_;
  SystemClock clock_;
  LoopThreads threads_{clock_, 2};
  std::unique_ptr<RemoteEngine> engine_;
};

class RedisTestEngine final : public RemoteTestEngine {
 public:
  static constexpr std::chrono::minutes kPresenceTtl{30};

  /// Uses a fresh prefix.
  explicit RedisTestEngine(Topology topology);
  RedisTestEngine(RedisServers& servers, config::Redis config)
      : RemoteTestEngine{std::move(config)}, servers_{servers} {}

  /// Redis's clock cannot be set, so this moves every deadline under the prefix forward. Those of
  /// records stay, since they are dates.
  void advance_time(std::chrono::seconds time) override;
  void expire_keys() override;
  /// A `ttl` of a few seconds passes in real time, so that the node's own timers run.
  void await_expiry(std::string_view channel, std::chrono::seconds ttl) override;

  std::unique_ptr<RemoteTestEngine> make_peer() const override {
    return std::make_unique<RedisTestEngine>(servers_, redis_);
  }

  const config::Redis& config() const { return redis_; }
  RedisServers& servers() { return servers_; }
  /// The keys under this engine's prefix.
  std::vector<std::string> keys_on(RedisServer& master) const;

 private:
  RedisServers& servers_;
};

class NatsTestEngine final : public RemoteTestEngine {
 public:
  /// Uses a fresh prefix.
  NatsTestEngine();
  explicit NatsTestEngine(config::Nats config) : RemoteTestEngine{std::move(config)} {}

  void advance_time(std::chrono::seconds /*time*/) override {}  // NATS keeps nothing.

  std::unique_ptr<RemoteTestEngine> make_peer() const override {
    return std::make_unique<NatsTestEngine>(nats_);
  }
};

/// The settings for the tests' NATS server, with a fresh prefix.
config::Nats fresh_nats();
std::unique_ptr<TestEngine> make_raw_nats_engine(config::StringMap replacements = {});

}  // namespace gyre::testing
