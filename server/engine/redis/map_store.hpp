#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/redis.hpp"
#include "server/engine/maps.hpp"
#include "server/engine/redis/map_expiry.hpp"
#include "server/engine/redis/shards.hpp"

namespace gyre::redis {

/// Keeps each map on its channel's shard. Changes reach the nodes on the channel's topic, as
/// publications do, so the engine's broker must have been started.
///
/// Threads: any. Ownership: borrows its arguments.
class RedisMapStore final : public MapStore {
 public:
  RedisMapStore(const Shards& shards, const config::Redis& config, const Clock& clock);

  void enable() override;
  bool is_enabled() const { return is_enabled_; }
  /// Call this when the shards have opened.
  void on_opened();

  void write(std::string_view channel, proto::Publication change, const MapRules& rules,
             const MapWriteOptions& options, EngineCompletion<MapWriteResult> done) override;
  void read_state(std::string_view channel, const MapRules& rules, const MapStateQuery& query,
                  EngineCompletion<MapPage> done) override;
  void read_changes(std::string_view channel, const MapRules& rules, const MapChangesQuery& query,
                    EngineCompletion<MapPage> done) override;
  void clear(std::string_view channel, const MapRules& rules, EngineCompletion<Done> done) override;

 private:
  template <class Query>
  void read(const std::string& channel, const MapRules& rules, const Query& query,
            EngineCompletion<MapPage> done);
  void check_later(const std::string& channel, const MapRules& rules, Duration delay);
  MapRules with_own_options(MapRules rules) const;
  void start_expiry();

  const Shards& shards_;
  const config::Redis& config_;
  const Clock& clock_;
  std::deque<MapExpiry> expiries_;                  // By shard.
  std::vector<std::atomic<std::int64_t>> lags_ms_;  // By shard.
  std::atomic<bool> is_enabled_ = false;
  std::atomic<bool> is_open_ = false;
};

}  // namespace gyre::redis
