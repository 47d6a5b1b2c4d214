#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/engine/redis/router.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// Publishes a message through each master and waits for it to come back by pub/sub. TCP alone
/// cannot tell a quiet subscription from a dead one.
///
/// Threads: the shard's loop.
class PubSubProbe {
 public:
  /// A probe waits for io_timeout, but no longer than this.
  static constexpr std::chrono::seconds kMaxWait{4};

  struct Failure {
    EngineError error;
    bool pubsub_is_suspect = false;  ///< False if only some of the masters have failed.
  };

  PubSubProbe(const ShardEnvironment& env, Router& router) : env_{env}, router_{router} {}

  void set_topic(std::string topic) { topic_ = std::move(topic); }
  const std::string& topic() const { return topic_; }

  /// Call set_topic() first. Calls must not overlap.
  Async<std::optional<Failure>> run(std::vector<Endpoint> masters);

  void on_echo(std::string_view payload);
  /// Ends the current probe, because the pub/sub connection has closed.
  void abandon(const EngineError& error);

 private:
  struct Round {
    std::string id;
    std::size_t sent = 0;
    std::size_t accepted = 0;
    std::size_t refused = 0;
    std::size_t echoed = 0;
    bool abandoned = false;
    std::optional<EngineError> error;

    bool over() const { return abandoned || (accepted + refused >= sent && echoed >= accepted); }
  };

  const ShardEnvironment& env_;
  Router& router_;
  std::string topic_;
  std::uint64_t rounds_ = 0;
  Round round_;
  Alarm alarm_{env_.loop};
};

}  // namespace gyre::redis
