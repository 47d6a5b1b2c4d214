#include "server/engine/redis/map_expiry.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/engine/map_series.hpp"
#include "server/engine/redis/map_script.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::redis {
namespace {

using std::chrono::milliseconds;

// `schedule` has each map's due time. `leases` has "<until> <key_ttl>" for each: a key may be
// written to the map until then, and would expire `key_ttl` later.
//
// A full Redis accepts or refuses a script by its first write. Expiry frees memory, so `claim` and
// `finish` begin with a removal.
constexpr std::string_view kSchedule = R"lua(
local schedule, leases, operation = KEYS[1], KEYS[2], ARGV[1]

if operation == 'add' then
  local channel, delay, key_ttl, lease = unpack(ARGV, 2)
  redis.call('ZADD', schedule, 'LT', now_ms + delay, channel)
  return redis.call('HSET', leases, channel, string.format('%d %s', now_ms + lease, key_ttl))
end

if operation == 'claim' then
  local channels = redis.call('ZRANGEBYSCORE', schedule, '-inf', now_ms, 'LIMIT', '0', ARGV[2])
  for _, channel in ipairs(channels) do
    redis.call('ZREM', schedule, channel)
    redis.call('ZADD', schedule, now_ms + ARGV[3], channel)
  end
  return {now_ms, channels}
end

-- `finish` gets pairs of a map and the time until its next key expires, or -1 if it has none.
local claimed_at, min_pause = tonumber(ARGV[2]), tonumber(ARGV[3])
for i = 4, argument_count, 2 do
  local channel, delay = ARGV[i], tonumber(ARGV[i + 1])
  local lease_end, key_ttl =
    string.match(redis.call('HGET', leases, channel) or '', '^(%d+) (%d+)$')
  local due = delay >= 0 and now_ms + delay
  if lease_end and tonumber(lease_end) >= claimed_at then
    due = math.min(due or math.huge, claimed_at + math.max(tonumber(key_ttl), min_pause))
  end
  redis.call('ZREM', schedule, channel)
  if due then
    redis.call('ZADD', schedule, due, channel)
  else
    redis.call('HDEL', leases, channel)
  end
end
)lua";

constexpr std::size_t kMapsPerClaim = 64;
constexpr milliseconds kClaimTime{2000};
constexpr milliseconds kRecentTime{1000};
constexpr std::size_t kMaxFailedMaps = 100'000;

}  // namespace

void MapExpiry::start() {
  if (config_.cleanup_interval > Duration{} && !polling_.running()) polling_ = poll();
}

Request MapExpiry::request(std::initializer_list<std::string_view> arguments) const {
  static const Script script{kSchedule};
  Arguments all{"2", keys_.key("schedule"), keys_.key("leases")};
  all.add(arguments);
  return {keys_.slot, &script, std::move(all)};
}

void MapExpiry::schedule(const std::string& channel, milliseconds key_ttl, milliseconds delay) {
  retry_recent_after_gap();
  // Reads of one map give slightly different times for the same key.
  constexpr milliseconds kTolerance{50};
  // A TimePoint cannot hold every TTL. Looking at a map early only schedules it again.
  constexpr milliseconds kLongestDelay = std::chrono::days{365};
  const Scheduled wanted{key_ttl, shard_.loop().now() + std::min(delay, kLongestDelay)};
  const auto [recent, is_new] = recent_.try_emplace(channel, wanted);
  if (!is_new && recent->second.key_ttl == key_ttl && recent->second.due <= wanted.due + kTolerance)
    return;
  recent->second = wanted;
  if (!timer_.pending()) shard_.loop().schedule(timer_, kRecentTime);
  send(channel, wanted);
}

void MapExpiry::send(const std::string& channel, Scheduled scheduled) {
  // A write waits for its turn, for redirects and for its reply, each for at most `io_timeout`.
  const auto lease = std::chrono::ceil<milliseconds>(2 * kRecentTime + 3 * shard_.io_timeout());
  const auto delay = std::chrono::ceil<milliseconds>(scheduled.due - shard_.loop().now());
  Request adding =
      request({"add", channel, std::to_string(delay.count()),
               std::to_string(scheduled.key_ttl.count()), std::to_string(lease.count())});
  // As a publication, it waits for the same master as the write that follows it.
  adding.pubsub_bytes = 1;
  shard_.call(std::move(adding), [this, channel, scheduled](const EngineResult<Reply>& reply) {
    if (!reply) keep_for_retry(channel, scheduled);
  });
}

void MapExpiry::keep_for_retry(const std::string& channel, Scheduled scheduled) {
  if (failed_.size() < kMaxFailedMaps) failed_.try_emplace(channel, scheduled);
  if (!timer_.pending()) shard_.loop().schedule(timer_, kRecentTime);
}

// After a gap, another server may be the master, and may lack what was sent last.
void MapExpiry::retry_recent_after_gap() {
  if (std::exchange(gap_count_, shard_.gap_count()) == shard_.gap_count()) return;
  for (const auto& [channel, scheduled] : std::exchange(recent_, {})) {
    keep_for_retry(channel, scheduled);
  }
}

void MapExpiry::forget_recent_and_retry() {
  retry_recent_after_gap();
  recent_.clear();
  if (shard_.unhealthy_reason()) {
    if (!failed_.empty()) shard_.loop().schedule(timer_, kRecentTime);
    return;
  }
  for (std::size_t left = failed_.size(); left > 0; --left) {
    if (shard_.loop().slice_is_over()) return shard_.loop().schedule(timer_, milliseconds{10});
    const auto failed = failed_.extract(failed_.begin());
    send(failed.key(), failed.mapped());
  }
}

Async<> MapExpiry::poll() {
  Loop& loop = shard_.loop();
  for (;;) {
    const TimePoint began = loop.now();
    const EngineResult<bool> has_more = co_await expire_due_maps();
    if (!has_more) {
      map_series::cleanup_errors.at().add();
      static log::Throttled failed{"expired keys of maps could not be removed"};
      if (!shard_.unhealthy_reason())
        failed.error({{"shard", shard_.label()}, {"error", has_more.error().message}});
    }
    const bool continues = has_more && *has_more;
    co_await alarm_.sleep_until(continues ? began : began + config_.cleanup_interval);
  }
}

// Returns whether more keys may have expired already.
Async<EngineResult<bool>> MapExpiry::expire_due_maps() {
  Loop& loop = shard_.loop();
  Future<EngineResult<Reply>> claiming{loop};
  shard_.call(request({"claim", std::to_string(kMapsPerClaim), std::to_string(kClaimTime.count())}),
              claiming.completion());
  const EngineResult<Reply> claim = co_await claiming;
  if (!claim) co_return claim.error();

  const Value channels = (*claim)[1];
  std::vector<Future<EngineResult<Reply>>> expiring;
  for (std::size_t i = 0; i < channels.size(); ++i) {
    const MapRequests map{shard_.names(), channels[i].text(), !config_.skip_pub_sub};
    shard_.call(map.expire(config_.cleanup_batch_size, loop.clock().unix_millis()),
                expiring.emplace_back(loop).completion());
  }

  // A map whose call has failed stays claimed, and so is tried again when the claim ends. The pause
  // keeps many empty maps with a short TTL from being due all the time.
  const auto min_pause = std::chrono::ceil<milliseconds>(config_.cleanup_interval / 2);
  Request finish =
      request({"finish", std::to_string((*claim)[0].integer()), std::to_string(min_pause.count())});
  std::optional<EngineError> error;
  bool has_more = channels.size() == kMapsPerClaim;
  milliseconds lag{0};
  for (std::size_t i = 0; i < channels.size(); ++i) {
    auto& one = expiring[i];
    const EngineResult<Reply> reply = co_await one;
    if (!reply) {
      error = reply.error();
      continue;
    }
    const MapExpiryReply expired{*reply};
    map_series::expired_keys.at().add(static_cast<std::uint64_t>(expired.removed_keys));
    lag = std::max(lag, expired.lag);
    has_more |= expired.next_expiry == milliseconds{0};
    finish.arguments.add({channels[i].text(),
                          std::to_string(expired.next_expiry.value_or(milliseconds{-1}).count())});
  }
  on_lag_(lag);

  if (channels.size() > 0) {
    Future<EngineResult<Reply>> finishing{loop};
    shard_.call(std::move(finish), finishing.completion());
    const EngineResult<Reply> finished = co_await finishing;
    if (!finished) error = finished.error();
  }
  if (error) co_return *error;
  co_return has_more;
}

}  // namespace gyre::redis
