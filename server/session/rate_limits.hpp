#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/engine/sharded.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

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
  RateLimits(const ChannelRules& rules, const Clock& clock)
      : rules_{rules}, config_{rules.config().client.rate_limit}, clock_{clock} {}

  std::optional<std::string_view> check_client(Operation operation, Allowance& own) const;
  /// An anonymous user has no limits.
  std::optional<std::string_view> check_user(Operation operation, std::string_view user);
  std::optional<std::string_view> check_error(Allowance& own) const;

  /// How many users take memory.
  std::size_t user_count();

 private:
  struct Users {
    ByName<Allowance> allowances;
    std::size_t sweep_at = 0;
  };

  const config::Limit& limit_for(const config::CommandLimits& limits, Operation operation) const;
  bool take(const config::CommandLimits& limits, Operation operation, Allowance& allowance) const;

  const ChannelRules& rules_;
  const config::RateLimit& config_;
  const Clock& clock_;
  Sharded<Users> users_;
};

}  // namespace gyre
