#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/client.hpp"
#include "server/auth/keys.hpp"
#include "util/regex.hpp"

namespace gyre {

inline constexpr std::string_view kTokenSection = "client.token";
inline constexpr std::string_view kSubscriptionTokenSection = "client.subscription_token";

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

/// One section of token options, with its keys parsed and its patterns compiled.
///
/// Ownership: borrows the options and the section's name.
struct TokenSettings {
  /// What cannot be used is left out, and added to `report`.
  static TokenSettings load(const config::Token& options, std::string_view section,
                            TokenConfigReport& report);

  /// An option's full key.
  std::string key(std::string_view option) const;

  /// Whether an audience, an issuer or a pattern for either is set.
  bool has_audience_or_issuer() const;

  /// How much of a claim `issuer_regex` and `audience_regex` must match. Where tenants share a key
  /// set, a search for `my-app` would let in whoever registers `my-app-2`.
  Regex::Extent pattern_extent() const;

  const config::Token& options;
  std::string_view section;
  std::optional<HmacKey> hmac;
  std::optional<HmacKey> previous_hmac;
  std::optional<PublicKey> rsa;
  std::optional<PublicKey> ecdsa;
  std::optional<Regex> issuer_pattern;
  std::optional<Regex> audience_pattern;
};

}  // namespace gyre
