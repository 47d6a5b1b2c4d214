#include "config/sections/token.hpp"

#include <limits>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {

void add_rows(const Rows& section, Token& in) {
  const Rows rows = section.reloading().protective();
  const bool has_jwks = !in.jwks_public_endpoint.empty();
  OPTION(hmac_secret_key, "The secret for HS256, HS384 and HS512 tokens.")
      .secret(Secret::hmac_key)
      .ignored_if(has_jwks);
  OPTION(hmac_previous_secret_key, "A second secret, accepted while the first replaces it.")
      .secret(Secret::hmac_key)
      .ignored_if(has_jwks);
  OPTION(hmac_previous_secret_key_valid_until,
         "When the second secret stops working, in Unix seconds. 0: never.",
         {0, std::numeric_limits<std::int64_t>::max()})
      .ignored_if(has_jwks);
  OPTION(rsa_public_key, "The PEM key for RS256, RS384, RS512, PS256, PS384 and PS512 tokens.");
  OPTION(ecdsa_public_key, "The PEM key for ES256, ES384 and ES512 tokens.");
  OPTION(jwks_public_endpoint,
         "The URL of a JSON Web Key Set, used in place of the keys above. It needs an audience or "
         "an issuer.")
      .secret(Secret::in_url);
  OPTION(audience, "A value that the `aud` claim must hold.");
  OPTION(audience_regex, "A pattern that a value of the `aud` claim must match.");
  OPTION(issuer, "The value that the `iss` claim must have.");
  OPTION(issuer_regex, "A pattern that the `iss` claim must match.");
  OPTION(user_id_claim, "The claim that names the user. Empty: `sub`.");
  OPTION(insecure_allow_any_audience,
         "With no audience or issuer set, accept tokens that were issued for any application.")
      .risk("lets in tokens that the same keys signed for another application or tenant");
  OPTION(insecure_skip_jwks_endpoint_safety_check,
         "Allow a key set URL template that a token could steer to any address.")
      .risk("may let a forged token choose where its own key is fetched from");
}

void add_rows(const Rows& rows, SubscriptionToken& in) {
  OPTION(enabled, "Verify subscription tokens by this section, not by `client.token`.")
      .reloads()
      .protective();
  add_rows(rows, static_cast<Token&>(in));
}

void validate(const SubscriptionToken& token, const SectionReport& report) {
  report.require_enabled(!token.hmac_secret_key.empty() || !token.rsa_public_key.empty() ||
                             !token.ecdsa_public_key.empty() ||
                             !token.jwks_public_endpoint.empty() || !token.audience.empty() ||
                             !token.audience_regex.empty() || !token.issuer.empty() ||
                             !token.issuer_regex.empty(),
                         "subscription tokens would be verified by client.token");
}

}  // namespace gyre::config
