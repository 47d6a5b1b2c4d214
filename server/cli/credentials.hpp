#pragma once

#include <string>

#include "server/cli/commands.hpp"

namespace gyre::cli {

/// What a subscriber presents. Either token is empty if it was not given and cannot be made.
struct Credentials {
  std::string connection_token;
  std::string subscription_token;
  bool wants_recovery = false;  ///< By the configuration, the channel has a history.
};

/// Tokens that this makes must be used within five minutes, and what they open does not expire.
Credentials credentials_for(const config::Config& config, const SubscribeOrder& order);

}  // namespace gyre::cli
