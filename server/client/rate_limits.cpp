#include "server/client/rate_limits.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <string>
#include <utility>

#include "server/engine/remote.hpp"
#include "server/runtime/log.hpp"

namespace gyre {
namespace {

using Limits = config::CommandLimits;

constexpr std::chrono::seconds kRetryInterval{1};
constexpr std::size_t kBytesPerUser = 192;  // An entry with a few buckets, less the user's id.

constexpr std::array<std::pair<decltype(LimitedOperation::kind), std::string_view>, 14>
    kOperationNames{{
        {&Limits::connect, "connect"},
        {&Limits::subscribe, "subscribe"},
        {&Limits::unsubscribe, "unsubscribe"},
        {&Limits::publish, "publish"},
        {&Limits::history, "history"},
        {&Limits::presence, "presence"},
        {&Limits::presence_stats, "presence_stats"},
        {&Limits::refresh, "refresh"},
        {&Limits::sub_refresh, "sub_refresh"},
        {&Limits::map_publish, "map_publish"},
        {&Limits::map_remove, "map_remove"},
        {&Limits::track, "track"},
        {&Limits::untrack, "untrack"},
        {&Limits::rpc, "rpc"},
    }};

// The key under which all nodes keep a user's buckets for one operation, or for one override of it.
std::string shared_key_of(const Limits& limits, LimitedOperation operation,
                          const config::Limit& limit, std::string_view user) {
  std::string account;
  for (const auto& [kind, name] : kOperationNames) {
    if (kind == operation.kind) account = name;
  }
  for (const config::OperationLimit::Override& entry : (limits.*operation.kind).overrides) {
    if (&entry != &limit) continue;
    account += '.' + std::to_string(entry.name.size()) + '.' + entry.name;
  }
  return account.append(":").append(user);
}

}  // namespace

bool TokenBuckets::take(const config::Limit& limit, const void* account, TimePoint now) {
  if (!limit.enabled) return true;
  const auto after_taking = [&](const config::Bucket& bucket) {
    return std::max(full_at(bucket, account), now) + bucket.interval / bucket.rate;
  };
  const auto is_empty = [&](const config::Bucket& bucket) {
    return after_taking(bucket) > now + bucket.interval;
  };
  if (std::ranges::any_of(limit.buckets, is_empty)) return false;
  for (const config::Bucket& bucket : limit.buckets) {
    full_at(bucket, account) = after_taking(bucket);
  }
  return true;
}

bool TokenBuckets::is_full(TimePoint now) const {
  return std::ranges::all_of(levels_, [now](const Level& level) { return level.full_at <= now; });
}

TimePoint& TokenBuckets::full_at(const config::Bucket& bucket, const void* account) {
  for (Level& level : levels_) {
    if (level.bucket == &bucket && level.account == account) return level.full_at;
  }
  return levels_.emplace_back(Level{&bucket, account}).full_at;
}

const config::Limit& RateLimits::limit_for(const config::CommandLimits& limits,
                                           LimitedOperation operation) const {
  const config::OperationLimit& own = limits.*operation.kind;
  std::string_view scope = operation.subject;
  if (!own.overrides.empty() && operation.kind != &config::CommandLimits::rpc) {
    const config::ChannelOptions* options = rules_().find(operation.subject);
    scope = options != nullptr ? std::string_view{options->name} : std::string_view{};
  }
  for (const config::OperationLimit::Override& entry : own.overrides) {
    if (!entry.enabled || entry.name != scope) continue;
    return entry.buckets.empty() ? limits.fallback : entry;
  }
  return own.enabled ? own : limits.fallback;
}

bool RateLimits::take(const config::CommandLimits& limits, LimitedOperation operation,
                      TokenBuckets& buckets) const {
  const TimePoint now = clock_.now();
  return buckets.take(limit_for(limits, operation), &(limits.*operation.kind), now) &&
         buckets.take(limits.total, nullptr, now);
}

std::optional<std::string_view> RateLimits::check_client(LimitedOperation operation,
                                                         TokenBuckets& own) const {
  if (!config_.client_command.enabled || take(config_.client_command, operation, own)) return {};
  return "over client.rate_limit.client_command";
}

std::optional<std::string_view> RateLimits::check_user(LimitedOperation operation,
                                                       std::string_view user) {
  if (!config_.user_command.enabled || user.empty()) return {};
  if (take(config_.user_command, operation, user)) return {};
  return "over client.rate_limit.user_command";
}

Async<std::optional<std::string_view>> RateLimits::check_shared(Loop& loop,
                                                                LimitedOperation operation,
                                                                std::string_view user) {
  constexpr std::string_view kOverLimit = "over client.rate_limit.redis_user_command";
  const Limits& limits = config_.redis_user_command;
  const config::Limit& limit = limit_for(limits, operation);
  if (user.empty() || !limit.enabled || limit.buckets.empty()) co_return std::nullopt;
  const std::string account = shared_key_of(limits, operation, limit, user);

  if (!store_is_failing_) {
    Future<EngineResult<bool>> reply{loop};
    shared_->take(account, limit.buckets, reply.completion());
    const EngineResult<bool> taken = co_await reply;
    note_store_result(taken);
    if (taken) co_return *taken ? std::nullopt : std::optional{kOverLimit};
  } else if (const TimePoint now = clock_.now(); now >= next_retry_.load()) {
    next_retry_ = now + kRetryInterval;
    shared_->take(account, limit.buckets, std::bind_front(&RateLimits::note_store_result, this));
  }
  co_return take(limits, operation, user) ? std::nullopt : std::optional{kOverLimit};
}

void RateLimits::note_store_result(const EngineResult<bool>& taken) {
  const bool fails = !taken;
  if (store_is_failing_ == fails || store_is_failing_.exchange(fails) == fails) return;
  if (taken) return log::info("redis_user_command counts across nodes again");
  log::error("redis_user_command counts on this node alone", {{"error", taken.error().message}});
}

bool RateLimits::take(const Limits& limits, LimitedOperation operation, std::string_view user) {
  auto& shard = users_.of(user);
  const std::lock_guard lock{shard.mutex};
  shard.sweep(clock_.now());
  const auto [entry, is_new] = shard.by_user.try_emplace(std::string{user});
  if (is_new) shard.bytes += kBytesPerUser + user.size();
  return take(limits, operation, entry->second);
}

// A user's buckets outlive the connections, or else reconnecting would refill them. Each call looks
// at the next two users, and removes those whose buckets are full again.
void RateLimits::UserShard::sweep(TimePoint now) {
  const auto is_too_large = [this] {
    return bytes > kMaxUserBytes.bytes() / Sharded<UserShard>::kCount;
  };
  for (int left = 2; (left > 0 || is_too_large()) && !by_user.empty(); --left) {
    if (next_to_sweep == by_user.end()) next_to_sweep = by_user.begin();
    const auto entry = next_to_sweep++;
    if (!is_too_large() && !entry->second.is_full(now)) continue;
    bytes -= kBytesPerUser + entry->first.size();
    by_user.erase(entry);
  }
}

std::optional<std::string_view> RateLimits::check_error(TokenBuckets& own) const {
  const config::ErrorLimits& limits = config_.client_error;
  if (!limits.enabled || own.take(limits.total, nullptr, clock_.now())) return {};
  return "over client.rate_limit.client_error";
}

std::size_t RateLimits::user_count() {
  std::size_t count = 0;
  for (auto& shard : users_) {
    const std::lock_guard lock{shard.mutex};
    count += shard.by_user.size();
  }
  return count;
}

}  // namespace gyre
