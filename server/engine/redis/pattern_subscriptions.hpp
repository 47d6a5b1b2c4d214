#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "server/engine/redis/pubsub_client.hpp"
#include "server/engine/redis/router.hpp"
#include "server/engine/sliced_iteration.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// The patterns that the node follows on one shard.
///
/// PSUBSCRIBE would make Redis try every pattern at every PUBLISH. So each pattern has an ordinary
/// topic. The script that publishes asks PUBSUB NUMSUB which prefixes of the channel are followed,
/// and sends a copy to those. The subscriptions are the only record, so nothing outlives a node.
///
/// In a Cluster, a master counts only its own subscribers. There the node also subscribes to each
/// pattern's interest topic on every master. Scripts count those, and publish nothing to them.
///
/// Threads: the shard's loop. Ownership: borrows its arguments.
class PatternSubscriptions {
 public:
  using GapListener = std::function<void(const std::string& pattern)>;

  /// `on_gap` reports only lost interest. `pubsub` reports the gaps of the patterns' own topics.
  PatternSubscriptions(const ShardEnvironment& env, const Names& names, const Topology& topology,
                       Router& router, PubSubClient& pubsub, GapListener on_gap);

  /// Fails with `not_available` on a Redis whose scripts cannot publish to patterns.
  void subscribe(const std::string& pattern, EngineCompletion<Done> done);
  void unsubscribe(const std::string& pattern);

  /// Subscribes to the interest topics on each master that is new or has lost them, and then
  /// announces a gap. Calls must not overlap.
  Async<EngineResult<Done>> restore_interest();

 private:
  struct InterestConnection {
    InterestConnection(const ShardEnvironment& env, const Endpoint& master)
        : connection{env, master, RedisConnection::Role::subscriber} {}

    RedisConnection connection;
    // The RedisConnection::socket_id() of the socket that has all the interest topics.
    std::optional<std::uint64_t> complete_socket;
  };

  void check_support(EngineCompletion<Done> done);
  void subscribe_topics(const std::string& pattern, EngineCompletion<Done> done);
  void connect_to_masters();
  Async<EngineResult<Done>> restore_on(RedisConnection& connection);

  const ShardEnvironment& env_;
  const Names& names_;
  const Topology& topology_;
  Router& router_;
  PubSubClient& pubsub_;

  bool is_supported_ = false;  // Until this is known, no topic is subscribed to.
  std::map<std::string, Done> patterns_;
  SlicedIteration<Done> gap_iteration_;
  // By master. Empty outside a Cluster, and while the node follows no pattern.
  std::map<Endpoint, InterestConnection> interest_;
};

}  // namespace gyre::redis
