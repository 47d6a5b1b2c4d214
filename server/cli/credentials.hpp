#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/cli/client_commands.hpp"

namespace gyre::cli {

/// What goes into a token that the command line signs.
struct TokenSpec {
  std::string user;             ///< Empty for an anonymous user.
  std::string channel;          ///< Empty for a connection token.
  std::int64_t ttl = 0;         ///< In seconds. With 0 or less the token never expires.
  bool lasting = false;         ///< The connection or subscription outlives the token.
  bool force_recovery = false;  ///< For a subscription token.
  /// Further claims, as valid JSON by name. Each replaces the claim that would have had its name.
  std::map<std::string, std::string> claims;
};

std::string user_claim_of(const config::Token& settings);

/// Signs an HS256 token, with the audience and issuer that `settings` require.
std::string make_token(const config::Token& settings, const TokenSpec& spec);

/// What `gyre subscribe` presents. A token is empty if it was not given and cannot be signed.
struct Credentials {
  std::string connection_token;
  std::string subscription_token;
  bool wants_recovery = false;  ///< The configuration gives the channel a history.
};

/// The tokens that this signs must be used within five minutes.
Credentials credentials_for(const config::Config& config, const SubscribeArguments& arguments);

}  // namespace gyre::cli
