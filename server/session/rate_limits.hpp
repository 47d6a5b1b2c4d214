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
struct Operation {
  config::OperationLimit config::CommandLimits::* kind;
  std::string_view subject;  ///< Its channel, or its RPC method.
};

/// The token buckets of one connection or one user. Each is only the time when it will be full
/// again, and takes no memory until it is used.
///
/// Threads: one at a time.
class Allowance {
 public:
  /// Takes a token from each of the limit's buckets, or from none. `account` tells apart the
  /// operations that one limit serves.
  [[nodiscard]] bool take(const config::Limit& limit, const void* account, TimePoint now);

  /// Whether it is as good as new.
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

/// Applies `client.rate_limit`. Each check returns nothing if it allows, and otherwise the option
/// that does not.
///
/// Threads: any. Ownership: borrows its arguments.
class RateLimits {
 public:
  /// For the buckets of all users. Past this, some users start again with full buckets.
  static constexpr MemoryShare kMaxUserBytes = memory_shares::kBacklog;

  /// `shared` holds the buckets of `redis_user_command`, and is null if that is off.
  RateLimits(const config::RateLimit& config, CurrentRules rules, const Clock& clock,
             BucketStore* shared = nullptr)
      : rules_{std::move(rules)}, config_{config}, clock_{clock}, shared_{shared} {}

  std::optional<std::string_view> check_client(Operation operation, Allowance& own) const;
  /// An anonymous user has no limits.
  std::optional<std::string_view> check_user(Operation operation, std::string_view user);
  std::optional<std::string_view> check_error(Allowance& own) const;

  bool has_shared() const { return shared_ != nullptr; }
  /// Only if has_shared(). From a failure of the store until it answers again, nothing waits for
  /// it, and this node applies the same limits by itself. The arguments outlive the coroutine.
  Async<std::optional<std::string_view>> check_shared(Loop& loop, Operation operation,
                                                      std::string_view user);

  /// How many users take memory.
  std::size_t user_count();

 private:
  struct Users {
    using Table = std::map<std::string, Allowance, std::less<>>;

    void sweep(TimePoint now);

    Table allowances;
    Table::iterator next_to_sweep = allowances.end();
    std::size_t bytes = 0;
  };

  const config::Limit& limit_for(const config::CommandLimits& limits, Operation operation) const;
  bool take(const config::CommandLimits& limits, Operation operation, Allowance& allowance) const;
  bool take(const config::CommandLimits& limits, Operation operation, std::string_view user);
  void note_outcome(const EngineResult<bool>& taken);

  const CurrentRules rules_;
  const config::RateLimit& config_;
  const Clock& clock_;
  Sharded<Users> users_;

  BucketStore* const shared_;
  std::atomic<bool> shared_fails_ = false;
  std::atomic<TimePoint> next_trial_;  // Of a store that fails.
};

}  // namespace gyre
