#pragma once

#include <chrono>
#include <string>

#include "server/cli/credentials.hpp"

/// The subcommands that sign and check tokens. Each throws CliError if it fails.
namespace gyre::cli {

struct TokenArguments {
  TokenSpec token{.ttl = std::chrono::seconds{std::chrono::weeks{1}}.count()};
  bool has_ttl = false;  ///< `token.ttl` is from a flag, and not the default.
  std::string claims;    ///< A JSON object, or empty.
  bool quiet = false;    ///< Print only the token.
};

/// Prints a token, with a warning if the server would refuse it. If it has `arguments.claims` and
/// could never be valid, this throws instead.
void generate_token(const config::Config& config, const TokenArguments& arguments);

// These print what the token says, or throw the reason why the server would refuse it. They
// contact the JWKS endpoint if one is configured.
void check_connection_token(const config::Config& config, const std::string& token);
void check_subscription_token(const config::Config& config, const std::string& token);

}  // namespace gyre::cli
