#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/auth/grant.hpp"
#include "util/expected.hpp"

namespace gyre {

/// The claims that connection and subscription tokens share.
struct TokenClaims {
  std::string user;  ///< Empty is anonymous.
  std::string jti;
  std::int64_t iat = 0;
  std::string raw;  ///< The whole claims object, as it was signed.
};

struct ConnectionClaims : TokenClaims {
  /// When the connection ends, in Unix seconds: `expire_at`, else `exp`. 0 is never. It may be in
  /// the past, or any distance ahead.
  std::int64_t expire_at = 0;
  std::string info;  ///< Any bytes.
  std::string meta;  ///< JSON; empty if the token has none.
  /// From `subs`, or from `channels` when that is empty. Every namespace is known.
  std::map<std::string, SubscriptionGrant, std::less<>> subscriptions;
  /// The claim `channels`, if `subs` has taken its place.
  std::vector<std::string> ignored_channels;
  ChannelCapabilities caps;
};

struct SubscriptionClaims : TokenClaims {
  std::string channel;  ///< Not empty, and its namespace is known.
  std::string client;   ///< If not empty, the only connection that may use the token.
  SubscriptionGrant grant;
};

struct TokenError {
  enum class Kind {
    invalid,
    expired,
    unknown_channel,  ///< The client gets 102 (unknown channel).
    unavailable,      ///< The keys could not be fetched. The client gets 100 and retries.
  };

  Kind kind;
  /// For the log and `checktoken`: the claim or rule, and the option that would allow it. It never
  /// holds a secret or the token.
  std::string reason;
  std::string user;             ///< Whom the token is for, if its signature is valid.
  bool names_endpoint = false;  ///< The reason has the URL of a JWKS, which a client must not see.
};

template <class T>
using TokenResult = Expected<T, TokenError>;

inline TokenError invalid_token(std::string reason) {
  return {TokenError::Kind::invalid, std::move(reason)};
}

}  // namespace gyre
