#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/redis/router.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::redis {

/// The node's permission to publish through a shard's master. A master does not know when it has
/// been replaced, so the lease is renewed only while one of these shows that it has not:
/// - At least half of the sentinels name it, and fewer name another.
/// - Without sentinels, a new connection to the configured address reaches it.
/// - While that cannot be checked, no replica has left the master since the last check.
///
/// A Cluster needs no lease, since a master that is cut off stops taking writes by itself.
///
/// Threads: the shard's loop. Ownership: borrows its arguments.
class PublishLease {
 public:
  static constexpr std::chrono::seconds kDuration{5};

  class Listener {
   public:
    virtual void on_lease_renewed() = 0;
    /// The sentinels name another master, or the address leads to one.
    virtual void on_master_replaced() = 0;

   protected:
    ~Listener() = default;
  };

  PublishLease(const ShardEnvironment& env, const Topology& topology, Router& router,
               Listener& listener);

  /// Call this once, when the topology is known. Until then the lease counts as valid.
  Async<EngineResult<Done>> acquire();
  /// Call this once, after acquire(). Messages on `topic` must be passed to on_echo().
  void start_renewing(std::string topic);

  bool valid() const { return env_.loop.now() < end_; }
  /// Set if the lease has expired and the attempt to renew it has failed.
  std::optional<EngineError> error() const;

  /// The sentinels have just named another master, or the address has just led to a new one.
  void on_new_master();
  /// Extends the lease if the master still has all its replicas.
  void on_status(const Master::Status& status);
  void on_echo(std::string_view payload);

 private:
  /// The result of a check. A master is `pending` while it is new and has not been checked.
  enum class CheckResult { confirmed, replaced, unknown, pending };

  struct Votes {
    std::uint64_t round = 0;
    std::size_t in_favour = 0;
    std::size_t against = 0;
    std::size_t cast = 0;
  };

  Async<> keep_renewing();
  Async<> renew(Duration time_for_votes);
  Async<CheckResult> ask_sentinels(TimePoint deadline);
  Async<CheckResult> check_address();
  void confirm(TimePoint asked);
  void extend(TimePoint end);
  bool has_sentinels() const { return env_.config.kind == config::RedisShard::Kind::sentinel; }

  const ShardEnvironment& env_;
  const Topology& topology_;
  Router& router_;
  Listener& listener_;
  std::string topic_;

  TimePoint end_ = TimePoint::max();
  TimePoint due_;  // When to check next.
  CheckResult last_result_ = CheckResult::confirmed;
  std::string cause_;  // Why the last check did not confirm the master.

  std::size_t replicas_ = 0;               // How many replicas the master should have.
  TimePoint replicas_seen_;                // When it last had all of them.
  std::optional<TimePoint> confirmed_at_;  // When the current master was last confirmed.
  TimePoint switched_at_;

  std::list<RedisConnection> sentinels_;
  Votes votes_;
  std::uint64_t echoes_sent_ = 0;
  std::uint64_t last_echo_ = 0;
  bool new_connection_echoed_ = false;

  Alarm alarm_{env_.loop};
  Async<> renewing_;
};

}  // namespace gyre::redis
