#pragma once

#include <chrono>
#include <string>

#include "server/cli/credentials.hpp"

/// The subcommands that sign and check tokens. Each throws CliError if it fails.
namespace gyre::cli {

struct TokenArguments {
  TokenSpec token{.ttl = std::chrono::seconds{std::chrono::weeks{1}}.count()};
  bool quiet = false;  ///< Print only the token.
};

void generate_token(const config::Config& config, const TokenArguments& arguments);

// These print what the token says, or throw the reason why the server would refuse it. They
// contact the JWKS endpoint if one is configured.
void check_connection_token(const config::Config& config, const std::string& token);
void check_subscription_token(const config::Config& config, const std::string& token);

}  // namespace gyre::cli
