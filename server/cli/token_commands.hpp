#pragma once

#include <cstdint>
#include <string>

#include "server/cli/config_commands.hpp"

/// The subcommands that make and check tokens. Each returns the exit status.
namespace gyre {

struct TokenRequest {
  std::string user;                     ///< Empty: anonymous.
  std::string channel;                  ///< Empty: a connection token.
  std::int64_t ttl = 7 * 24 * 60 * 60;  ///< Seconds; 0 or less: it never expires.
  bool quiet = false;                   ///< Print the token alone.
};

/// Prints an HS256 token with the claims that the configuration asks for.
int generate_token(const ConfigArguments& arguments, const TokenRequest& request);

// These print what the token says, or why the server would refuse it. They contact the JWKS
// endpoint if one is configured.
int check_connection_token(const ConfigArguments& arguments, const std::string& token);
int check_subscription_token(const ConfigArguments& arguments, const std::string& token);

}  // namespace gyre
