#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/auth/claims.hpp"

/// Decodes and signs tokens. Decoding does not verify, so its result cannot be trusted yet.
namespace gyre {

/// The parts of a token that are needed to verify it.
struct Jwt {
  std::string algorithm;
  std::string key_id;
  std::string_view signed_text;  ///< Borrowed from the token.
  std::string signature;

  std::string issuer;
  std::vector<std::string> audiences;
  std::optional<double> exp;
  std::optional<double> nbf;
  std::string channel;
  std::string caps;  ///< The JSON text of a connection token's claim, not yet checked.

  /// A claim that cannot be decoded or enforced. It is reported only if all else is valid.
  std::optional<TokenError> claim_error;
};

/// Fills in `out`, which is ConnectionClaims or SubscriptionClaims. The user is the claim
/// `user_id_claim`, or `sub` if that is empty.
template <class Claims>
TokenResult<Jwt> decode_token(std::string_view token, std::string_view user_id_claim, Claims& out);

/// A JWT over `claims`, which is a JSON object, signed with HS256.
std::string sign_token(std::string_view claims, std::string_view secret);

}  // namespace gyre
