#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "config/sections/redis.hpp"
#include "server/engine/redis/shard.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// Removes the expired keys of one shard's maps.
///
/// The shard has a schedule: a sorted set of its maps, by when each has a key to expire. Every node
/// polls it, claims the maps that are due, and expires their keys. A key is removed by one script
/// call, so it is removed once even if two nodes try. A claim that its node does not finish ends by
/// itself.
///
/// The schedule is not in a map's slot, so no script can change both. Instead, a node schedules a
/// map before it writes to it, and the map then stays in the schedule for longer than that write
/// can take. Each read schedules its map too, which repairs what a Cluster has lost in a failover.
///
/// Threads: the shard's loop. Ownership: borrows its arguments.
class MapExpiry {
 public:
  /// Is told after each round how long its most overdue key had been expired.
  using LagListener = std::function<void(std::chrono::milliseconds)>;

  MapExpiry(Shard& shard, const config::Redis& config, LagListener on_lag)
      : shard_{shard}, config_{config}, on_lag_{std::move(on_lag)} {}

  /// Call this after the shard has opened. Further calls do nothing.
  void start();

  /// Has some node look at the map after `delay` at the latest. Calls for a map are sent to Redis
  /// about once a second, and a failed one is repeated.
  void schedule(const std::string& channel, std::chrono::milliseconds key_ttl,
                std::chrono::milliseconds delay);

 private:
  struct Scheduled {
    std::chrono::milliseconds key_ttl;
    TimePoint due;
  };
  using ScheduledMaps = std::unordered_map<std::string, Scheduled>;

  Request request(std::initializer_list<std::string_view> arguments) const;
  void send(const std::string& channel, Scheduled scheduled);
  void keep_for_retry(const std::string& channel, Scheduled scheduled);
  void retry_recent_after_gap();
  void forget_recent_and_retry();
  Async<> poll();
  Async<EngineResult<bool>> expire_due_maps();

  Shard& shard_;
  const config::Redis& config_;
  const LagListener on_lag_;
  const KeyGroup keys_ = shard_.names().keys_of("maps");

  ScheduledMaps recent_;  // What was sent since `timer_` last fired.
  ScheduledMaps failed_;
  std::uint64_t gap_count_ = 0;  // The shard's, when `recent_` was last known to be in Redis.
  Timer timer_{Waker::to<&MapExpiry::forget_recent_and_retry>(*this)};

  Alarm alarm_{shard_.loop()};
  Async<> polling_;
};

}  // namespace gyre::redis
