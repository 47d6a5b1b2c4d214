#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "server/auth/claims.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"
#include "util/expected.hpp"

namespace gyre {

class ChannelRules;
class HttpClient;
class JwksCache;

using ConnectionVerdict = Expected<ConnectionClaims, TokenRefusal>;
using SubscriptionVerdict = Expected<SubscriptionClaims, TokenRefusal>;

/// Verifies connection and subscription tokens (JWTs) by the settings in `rules.client_config()`.
///
/// A call completes before it returns unless the key has to be fetched from a JWKS endpoint; the
/// token need only live as long as the call. What the claims mean for one connection is left to the
/// caller: `disallow_anonymous_connection_tokens`, a past `expire_at`, check_token_holder().
///
/// Threads: any.
/// Ownership: borrows the rules, the clock and the client. Destroy it when no thread is inside a
/// call, or inside a completion of `http`. Calls still waiting for a key then complete as
/// `unavailable`, unless a successor has taken over the endpoint.
class TokenVerifier {
 public:
  using Scheduler = Completion<std::function<void()>>;
  template <class Result>
  using Method = void (TokenVerifier::*)(std::string_view, Completion<Result>, Scheduler) const;

  /// Throws std::invalid_argument if check_token_config() finds an error. Shares the fetched keys
  /// of each JWKS endpoint that `predecessor` has too, which must use the same clock and client.
  TokenVerifier(const ChannelRules& rules, const Clock& clock, HttpClient& http,
                const TokenVerifier* predecessor = nullptr);
  ~TokenVerifier();

  /// One fetch may release thousands of tokens. So once a token's key has been looked up in a key
  /// set, `scheduler` gets the rest of the work, which calls `done`. With none, that runs at once.
  void verify_connection(std::string_view token, Completion<ConnectionVerdict> done,
                         Scheduler scheduler = {}) const;
  void verify_subscription(std::string_view token, Completion<SubscriptionVerdict> done,
                           Scheduler scheduler = {}) const;

 private:
  class Policy;

  /// Null unless one of the sections in use has this endpoint.
  std::shared_ptr<const JwksCache> cache_of(std::string_view endpoint) const;

  std::shared_ptr<const Policy> connection_;
  std::shared_ptr<const Policy> subscription_;  // The same, unless it has settings of its own.
};

}  // namespace gyre
