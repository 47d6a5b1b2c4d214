#pragma once

#include <string>
#include <vector>

#include "config/sections/client.hpp"

namespace gyre {

struct TokenConfigProblem {
  std::string key;  ///< As the operator writes it.
  std::string problem;
  std::string remedy;
};

struct TokenConfigReport {
  std::vector<TokenConfigProblem> errors;
  std::vector<TokenConfigProblem> warnings;
};

/// Checks the keys, patterns and JWKS endpoint of `client.token`, and of
/// `client.subscription_token` if that is enabled. Needs no network.
[[nodiscard]] TokenConfigReport check_token_config(const config::Client& client);

}  // namespace gyre
