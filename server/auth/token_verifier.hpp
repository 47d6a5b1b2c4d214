#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "server/auth/claims.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"

namespace gyre {

class ChannelRules;
class HttpClient;
class JwksCache;

/// Verifies connection and subscription tokens (JWTs) by the settings in `rules.client_config()`.
///
/// A call completes before it returns, unless the key has to be fetched from a JWKS endpoint. The
/// token need only outlive the call. The caller applies the rules that depend on the connection:
/// `disallow_anonymous_connection_tokens`, an `expire_at` in the past, and check_token_binding().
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

  /// Thousands of tokens may be waiting for one fetch. So when a token's key comes from a key set,
  /// the signature check and the call of `done` are passed to `scheduler`. Without a scheduler they
  /// run at once.
  void verify_connection(std::string_view token, Completion<TokenResult<ConnectionClaims>> done,
                         Scheduler scheduler = {}) const;
  void verify_subscription(std::string_view token, Completion<TokenResult<SubscriptionClaims>> done,
                           Scheduler scheduler = {}) const;

 private:
  class Policy;

  /// Null unless one of the sections in use has this endpoint.
  std::shared_ptr<const JwksCache> cache_of(std::string_view endpoint) const;

  std::shared_ptr<const Policy> connection_;
  std::shared_ptr<const Policy> subscription_;  // `connection_`, unless it has its own settings.
};

}  // namespace gyre
