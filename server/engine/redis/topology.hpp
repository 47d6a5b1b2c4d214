#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/redis/connection.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// Knows which master has each slot of one shard, by polling the sentinels or the Cluster. While
/// none of them answers, it keeps the last answer.
///
/// Threads: the shard's loop.
class Topology {
 public:
  /// `on_change` is called when masters() have changed.
  Topology(const ShardEnvironment& env, Waker on_change);

  /// Call this once. Completes with the first answer, or when every address has failed.
  Async<EngineResult<Done>> open();

  /// Sorted. Empty until there has been an answer.
  const std::vector<Endpoint>& masters() const { return masters_; }
  /// Returns null if no master is known for the slot.
  const Endpoint* master_of(std::uint16_t slot) const;
  /// The Cluster's node ids of the masters.
  const std::vector<std::string>& master_ids() const { return master_ids_; }
  bool is_cluster() const { return kind_ == Kind::cluster; }
  /// In a Cluster, the lowest slot that `master` has, if it has any.
  std::optional<std::uint16_t> first_slot_of(const Endpoint& master) const;

  /// Applies a MOVED reply, and refreshes the other slots soon.
  void on_slot_moved(std::uint16_t slot, const Endpoint& master);
  /// Call this after a failure. Refreshes soon, and from another server than last time.
  void refresh_from_another();

 private:
  using Kind = config::RedisShard::Kind;

  Async<> poll();
  Async<EngineResult<Done>> refresh();
  Async<EngineResult<Done>> ask(Endpoint source);
  Async<EngineResult<bool>> is_in_cluster();

  EngineResult<Done> learn_from_sentinel(const Value& address);
  EngineResult<Done> learn_from_cluster(const Value& ranges);
  void set(std::vector<Endpoint> masters, std::vector<std::uint16_t> owners = {});
  void refresh_soon();

  const ShardEnvironment& env_;
  const Waker on_change_;
  Kind kind_;

  std::vector<Endpoint> masters_;
  std::vector<std::string> master_ids_;
  std::vector<std::uint16_t> owners_;  // By slot, an index into masters_. Empty outside a Cluster.

  std::unique_ptr<RedisConnection> connection_;
  std::size_t first_source_ = 0;  // The index of the server to ask first.
  bool refresh_is_due_ = false;
  Alarm alarm_{env_.loop};
  Async<> polling_;
};

/// Parses a sentinel's reply to `get-master-addr-by-name`. Returns nothing if it names no master.
std::optional<Endpoint> parse_sentinel_master(const Value& reply);

/// Parses "MOVED 3999 10.0.0.5:6381", or the same with ASK.
std::optional<Endpoint> parse_redirect(std::string_view error, const Endpoint& reporter);

/// Converts an address that a Cluster reports. An empty host or "?" means that of `reporter`.
Endpoint cluster_endpoint(std::string_view host, std::int64_t port, const Endpoint& reporter);

}  // namespace gyre::redis
