#pragma once

#include <memory>
#include <string_view>

#include "server/auth/claims.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"
#include "server/runtime/expected.hpp"

namespace gyre {

class ChannelRules;
class HttpClient;

using ConnectionVerdict = Expected<ConnectionClaims, TokenRefusal>;
using SubscriptionVerdict = Expected<SubscriptionClaims, TokenRefusal>;

/// Verifies connection and subscription tokens (JWTs) by the settings in `rules.config()`.
///
/// A call completes before it returns unless the key has to be fetched from a JWKS endpoint; the
/// token need only live as long as the call. What the claims mean for one connection is left to the
/// caller: `disallow_anonymous_connection_tokens`, a past `expire_at`, check_token_holder().
///
/// Threads: any.
/// Ownership: borrows all three arguments. Destroy it when no thread is inside a call, or inside a
/// completion of `http`; calls still waiting for a key then complete as `unavailable`.
class TokenVerifier {
 public:
  /// Throws std::invalid_argument if check_token_config() finds an error.
  TokenVerifier(const ChannelRules& rules, const Clock& clock, HttpClient& http);
  ~TokenVerifier();

  void verify_connection(std::string_view token, Completion<ConnectionVerdict> done) const;
  void verify_subscription(std::string_view token, Completion<SubscriptionVerdict> done) const;

 private:
  class Policy;

  std::shared_ptr<const Policy> connection_;
  std::shared_ptr<const Policy> subscription_;  // The same, unless it has settings of its own.
};

}  // namespace gyre
