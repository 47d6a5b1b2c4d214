#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/sections/rate_limit.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/memory_shares.hpp"
#include "util/sharded.hpp"

namespace gyre {

class BucketStore;

/// A command, as `client.rate_limit` sees it.
struct LimitedOperation {
  config::OperationLimit config::CommandLimits::* kind;
  std::string_view subject;  ///< Its channel, or its RPC method.
};

/// The token buckets of one connection or one user. A bucket is stored as just the time when it
/// will be full again, and takes no memory until it is used.
///
/// Threads: one at a time.
class TokenBuckets {
 public:
  /// Takes a token from each of the limit's buckets, or from none. If one limit serves several
  /// operations, `account` tells them apart.
  [[nodiscard]] bool take(const config::Limit& limit, const void* account, TimePoint now);

  /// Whether every bucket is full, so that forgetting them would change nothing.
  bool is_full(TimePoint now) const;

 private:
  struct Level {
    const config::Bucket* bucket;
    const void* account;
    TimePoint full_at;
  };

  TimePoint& full_at(const config::Bucket& bucket, const void* account);

  std::vector<Level> levels_;
};

/// Applies `client.rate_limit`. Each check returns nothing if the operation is allowed, and
/// otherwise a reason for the log that names the option.
///
/// Threads: any. Ownership: borrows its arguments.
class RateLimits {
 public:
  /// The memory for the buckets of all users. Past it, some users start again with full buckets.
  static constexpr MemoryShare kMaxUserBytes = memory_shares::kBacklog;

  /// `shared` holds the buckets of `redis_user_command`, and is null if that is off.
  RateLimits(const config::RateLimit& config, CurrentRules rules, const Clock& clock,
             BucketStore* shared = nullptr)
      : rules_{std::move(rules)}, config_{config}, clock_{clock}, shared_{shared} {}

  std::optional<std::string_view> check_client(LimitedOperation operation, TokenBuckets& own) const;
  /// An anonymous user has no limits.
  std::optional<std::string_view> check_user(LimitedOperation operation, std::string_view user);
  std::optional<std::string_view> check_error(TokenBuckets& own) const;

  bool has_shared() const { return shared_ != nullptr; }
  /// Requires has_shared(). While the store is failing nothing waits for it, and this node applies
  /// the same limits by itself. The arguments outlive the coroutine.
  Async<std::optional<std::string_view>> check_shared(Loop& loop, LimitedOperation operation,
                                                      std::string_view user);

  /// The number of users whose buckets are in memory.
  std::size_t user_count();

 private:
  struct UserShard {
    using Table = std::map<std::string, TokenBuckets, std::less<>>;

    void sweep(TimePoint now);

    Table by_user;
    Table::iterator next_to_sweep = by_user.end();
    std::size_t bytes = 0;
  };

  const config::Limit& limit_for(const config::CommandLimits& limits,
                                 LimitedOperation operation) const;
  bool take(const config::CommandLimits& limits, LimitedOperation operation,
            TokenBuckets& buckets) const;
  bool take(const config::CommandLimits& limits, LimitedOperation operation, std::string_view user);
  void note_store_result(const EngineResult<bool>& taken);

  const CurrentRules rules_;
  const config::RateLimit& config_;
  const Clock& clock_;
  Sharded<UserShard> users_;

  BucketStore* const shared_;
  std::atomic<bool> store_is_failing_ = false;
  std::atomic<TimePoint> next_retry_;  // When a failing store is next tried.
};

}  // namespace gyre
