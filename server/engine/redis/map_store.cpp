#include "server/engine/redis/map_store.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "server/engine/map_series.hpp"
#include "server/engine/redis/map_script.hpp"

namespace gyre::redis {
namespace {

// How soon a subscribed node reads a map again if nothing else does. That keeps a map without keys
// in Redis. It also reveals the loss of an ephemeral map about when its keys would have expired.
Duration check_interval(const MapRules& rules) {
  using std::chrono::milliseconds;
  const milliseconds longest = empty_map_ttl(rules) / 2;
  if (rules.has_stream()) return longest;
  return std::clamp<milliseconds>(rules.key_ttl, std::chrono::seconds{1}, longest);
}

}  // namespace

RedisMapStore::RedisMapStore(const Shards& shards, const config::Redis& config, const Clock& clock)
    : shards_{shards}, config_{config}, clock_{clock}, lags_ms_(shards.size()) {
  for (std::size_t i = 0; i < shards.size(); ++i) {
    expiries_.emplace_back(*shards[i], config, [this, i](std::chrono::milliseconds lag) {
      lags_ms_[i] = lag.count();
      const std::chrono::milliseconds longest{
          std::ranges::max_element(lags_ms_, std::less{})->load()};
      map_series::cleanup_lag.at().set(std::chrono::duration<double>{longest}.count());
    });
  }
}

void RedisMapStore::enable() {
  if (is_enabled_ || is_enabled_.exchange(true)) return;
  for (const auto& shard : shards_) shard->keep_maps();
  if (is_open_) start_expiry();
}

void RedisMapStore::on_opened() {
  is_open_ = true;
  if (is_enabled_) start_expiry();
}

void RedisMapStore::start_expiry() {
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    shards_[i]->on_loop([this, i] { expiries_[i].start(); });
  }
}

MapRules RedisMapStore::with_own_options(MapRules rules) const {
  if (config_.idempotent_result_ttl > Duration{})
    rules.idempotency_ttl = std::chrono::ceil<std::chrono::seconds>(config_.idempotent_result_ttl);
  return rules;
}

void RedisMapStore::write(std::string_view channel, proto::Publication change,
                          const MapRules& rules, const MapWriteOptions& options,
                          EngineCompletion<MapWriteResult> done) {
  enable();
  const std::size_t index = shard_of(channel, shards_.size());
  Shard& shard = *shards_[index];
  if (const auto risk = change.removed ? std::nullopt : shard.eviction_risk())
    return done(EngineError{"the map would lose keys: " + *risk});

  const bool adds_expiry = !change.removed && !rules.is_persistent();
  Request request = MapRequests{shard.names(), channel, !config_.skip_pub_sub}.write(
      std::move(change), with_own_options(rules), options, clock_.unix_millis());
  const auto read = [has_stream = rules.has_stream()](Value reply) {
    return read_map_write(reply, has_stream);
  };
  EngineCompletion<Reply> on_reply = map_reply(read, std::move(done));
  if (!adds_expiry) return shard.call(std::move(request), std::move(on_reply));

  shard.on_loop([this, index, name = std::string{channel}, ttl = rules.key_ttl,
                 request = std::move(request), on_reply = std::move(on_reply)]() mutable {
    expiries_[index].schedule(name, ttl, ttl);
    shards_[index]->call(std::move(request), std::move(on_reply));
  });
}

template <class Query>
void RedisMapStore::read(const std::string& channel, const MapRules& rules, const Query& query,
                         EngineCompletion<MapPage> done) {
  enable();
  const std::size_t index = shard_of(channel, shards_.size());
  Shard& shard = *shards_[index];
  auto on_reply = [this, &shard, index, channel, rules, query,
                   done = std::move(done)](const EngineResult<Reply>& result) {
    if (!result) return done(result.error());
    const MapReadReply reply{*result};
    if (reply.must_repeat()) return read(channel, rules, query, done);

    const proto::StreamPosition top = reply.position();
    if (!rules.has_stream()) shard.check_continuity(shard.names().channel_topic(channel), top);
    if (!rules.has_stream() || top.offset == 0) check_later(channel, rules, check_interval(rules));
    if (const auto delay = reply.next_expiry())
      expiries_[index].schedule(channel, rules.key_ttl, *delay);

    EngineResult<MapPage> page = reply.page(rules.has_stream(), query);
    if (page) page->may_be_incomplete = shard.health().has_missing_nodes;
    done(std::move(page));
  };
  shard.call(MapRequests{shard.names(), channel, false}.read(rules, query), std::move(on_reply));
}

// Every other read postpones this one, and it ends with the node's subscription.
void RedisMapStore::check_later(const std::string& channel, const MapRules& rules, Duration delay) {
  Shard& shard = shard_for(shards_, channel);
  shard.schedule(shard.names().channel_topic(channel), delay, [this, channel, rules] {
    read(channel, rules, MapChangesQuery{},
         [this, channel, rules](const EngineResult<MapPage>& page) {
           if (!page) check_later(channel, rules, check_interval(rules) / 8);
         });
  });
}

void RedisMapStore::read_state(std::string_view channel, const MapRules& rules,
                               const MapStateQuery& query, EngineCompletion<MapPage> done) {
  read(std::string{channel}, rules, query, std::move(done));
}

void RedisMapStore::read_changes(std::string_view channel, const MapRules& rules,
                                 const MapChangesQuery& query, EngineCompletion<MapPage> done) {
  read(std::string{channel}, rules, query, std::move(done));
}

void RedisMapStore::clear(std::string_view channel, const MapRules& rules,
                          EngineCompletion<Done> done) {
  enable();
  Shard& shard = shard_for(shards_, channel);
  const MapRequests map{shard.names(), channel, !config_.skip_pub_sub};
  shard.call(map.clear(with_own_options(rules)), ignoring_reply(std::move(done)));
}

}  // namespace gyre::redis
