#include "config/sections/token.hpp"

#include <limits>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {

void add_rows(const Rows& section, Token& in) {
  const Rows rows = section.reloading().protective();
  const bool has_jwks = !in.jwks_public_endpoint.empty();
  OPTION(hmac_secret_key, "This secret verifies HS256, HS384 and HS512 tokens.")
      .secret(Secret::hmac_key)
      .ignored_if(has_jwks);
  OPTION(hmac_previous_secret_key,
         "Tokens signed with this secret are accepted too, while you rotate secrets.")
      .secret(Secret::hmac_key)
      .ignored_if(has_jwks);
  OPTION(hmac_previous_secret_key_valid_until,
         "The previous secret stops working after this time, in Unix seconds. 0 means never.",
         {0, std::numeric_limits<std::int64_t>::max()})
      .ignored_if(has_jwks);
  OPTION(rsa_public_key,
         "This PEM key verifies RS256, RS384, RS512, PS256, PS384 and PS512 tokens.");
  OPTION(ecdsa_public_key, "This PEM key verifies ES256, ES384 and ES512 tokens.");
  OPTION(jwks_public_endpoint,
         "The JSON Web Key Set at this URL replaces all other keys. It needs an audience or an "
         "issuer.")
      .secret(Secret::in_url);
  OPTION(audience, "The `aud` claim must contain this value.");
  OPTION(audience_regex,
         "A value of the `aud` claim must match this RE2 expression: as a whole with JWKS, and "
         "otherwise in any part.");
  OPTION(issuer, "The `iss` claim must have this value.");
  OPTION(issuer_regex, "The `iss` claim must match this RE2 expression, in the same way.");
  OPTION(user_id_claim, "This claim names the user. The default is `sub`.");
  OPTION(insecure_allow_any_audience,
         "With no audience or issuer set, accepts tokens that were issued for any application.")
      .risk("lets in tokens that the same keys signed for another application or tenant");
  OPTION(insecure_skip_jwks_endpoint_safety_check,
         "Allows a template for the key set's URL that a token could steer to any address.")
      .risk("may let a forged token choose where its own key is fetched from");
}

void add_rows(const Rows& rows, SubscriptionToken& in) {
  OPTION(enabled, "Verifies subscription tokens with this section, not with `client.token`.")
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
