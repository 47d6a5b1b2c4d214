#pragma once

#include <cstdint>
#include <string>

#include "config/schema/types.hpp"

namespace gyre::config {

struct Token {
  std::string hmac_secret_key;
  std::string hmac_previous_secret_key;
  std::int64_t hmac_previous_secret_key_valid_until = 0;  ///< In Unix seconds. 0: for ever.
  std::string rsa_public_key;
  std::string ecdsa_public_key;
  std::string jwks_public_endpoint;
  std::string audience;
  std::string audience_regex;
  std::string issuer;
  std::string issuer_regex;
  std::string user_id_claim;
  bool insecure_allow_any_audience = false;
  bool insecure_skip_jwks_endpoint_safety_check = false;
};

struct SubscriptionToken : Token {
  bool enabled = false;
};

void add_rows(const Rows& section, Token& in);
void add_rows(const Rows& rows, SubscriptionToken& in);
/// Keys and patterns are checked where they are compiled, by server/auth/token_settings.hpp.
void validate(const SubscriptionToken& token, const SectionReport& report);

}  // namespace gyre::config
