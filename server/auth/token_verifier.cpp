#include "server/auth/token_verifier.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <stdexcept>
#include <utility>

#include "server/auth/channel_rules.hpp"
#include "server/auth/jwks_cache.hpp"
#include "server/auth/jwks_endpoint.hpp"
#include "server/auth/jwt.hpp"
#include "server/auth/token_settings.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

using MaybeError = std::optional<TokenError>;

TokenSettings load_or_throw(const config::Token& options, std::string_view section) {
  TokenConfigReport report;
  TokenSettings settings = TokenSettings::load(options, section, report);
  if (report.errors.empty()) return settings;
  const auto& [key, problem, remedy] = report.errors.front();
  throw std::invalid_argument{key + ": " + problem + "; " + remedy};
}

std::string describe_seconds(double seconds) {
  return std::to_string(std::llround(std::min(seconds, 1e15))) + " s";
}

std::string list_audiences(const Jwt& jwt) {
  std::string all;
  for (const std::string& audience : jwt.audiences) {
    all.append(all.empty() ? "" : ", ").append(audience);
  }
  return all;
}

double unix_time(const Clock& clock) { return static_cast<double>(clock.unix_millis()) / 1000; }

MaybeError check_exp(std::optional<double> exp, double now) {
  if (!exp || *exp > now) return std::nullopt;
  return TokenError{TokenError::Kind::expired,
                    "claim \"exp\" passed " + describe_seconds(now - *exp) + " ago"};
}

MaybeError check_lifetime(const Jwt& jwt, const Clock& clock) {
  const double now = unix_time(clock);
  if (MaybeError error = check_exp(jwt.exp, now)) return error;
  if (jwt.nbf && *jwt.nbf > now) {
    return TokenError{TokenError::Kind::expired,
                      "claim \"nbf\" is " + describe_seconds(*jwt.nbf - now) + " ahead"};
  }
  return std::nullopt;
}

MaybeError check_namespace(const ChannelRules& rules, const std::string& channel) {
  if (rules.find(channel) != nullptr) return std::nullopt;
  return TokenError{TokenError::Kind::unknown_channel,
                    "the namespace of " + quote(channel) + " is not in channel.namespaces"};
}

MaybeError check_own_claims(const Jwt& jwt, const ConnectionClaims& claims,
                            const ChannelRules& rules, const Clock& clock) {
  if (!jwt.channel.empty()) {
    return invalid_token("it has the claim \"channel\", so it is a subscription token");
  }
  if (MaybeError error = check_lifetime(jwt, clock)) return error;
  for (const auto& [channel, grant] : claims.subscriptions) {
    if (MaybeError error = check_namespace(rules, channel)) return error;
    // The client comes back with this token when the subscription ends, and must get a new one.
    if (grant.expire_at != 0 && grant.expire_at <= clock.unix_seconds()) {
      return TokenError{TokenError::Kind::expired,
                        "claim \"subs\"." + quote(channel) + ".\"expire_at\" has passed"};
    }
  }
  return jwt.claim_error;
}

MaybeError check_own_claims(const Jwt& jwt, const SubscriptionClaims& claims,
                            const ChannelRules& rules, const Clock& clock) {
  if (MaybeError error = check_lifetime(jwt, clock)) return error;
  if (claims.channel.empty()) {
    return invalid_token("it lacks the claim \"channel\", so it is a connection token");
  }
  if (MaybeError error = check_namespace(rules, claims.channel)) return error;
  return jwt.claim_error;
}

// These are read only once the signature is known to be valid, since a regex takes long to compile.
MaybeError read_caps(std::string_view json, ConnectionClaims& claims) {
  auto caps = ChannelCapabilities::parse(json);
  if (!caps) return invalid_token("claim \"caps\" is malformed: " + caps.error());
  claims.caps = std::move(*caps);
  return std::nullopt;
}

}  // namespace

/// Applies one section of token options.
class TokenVerifier::Policy {
 public:
  Policy(TokenSettings settings, const ChannelRules& rules, const Clock& clock,
         std::shared_ptr<const JwksCache> jwks)
      : settings_{std::move(settings)}, rules_{rules}, clock_{clock}, jwks_{std::move(jwks)} {}

  const std::string& endpoint() const { return settings_.options.jwks_public_endpoint; }
  const std::shared_ptr<const JwksCache>& jwks() const { return jwks_; }

  template <class Claims>
  void verify(std::string_view token, Completion<TokenResult<Claims>> done,
              Scheduler scheduler) const {
    Claims claims;
    auto jwt = decode_token(token, settings_.options.user_id_claim, claims);
    if (!jwt) return done(std::move(jwt.error()));
    const auto values = match_patterns(*jwt);
    if (!values) return done(values.error());

    // This is the result if the signature is valid. It is computed first, so that a token which
    // waits for its key no longer needs the verifier or the configuration.
    MaybeError error = check_audience_and_issuer(*jwt);
    if (!error) error = check_own_claims(*jwt, claims, rules_, clock_);
    auto finish = [claims = std::move(claims), error = std::move(error), exp = jwt->exp,
                   caps = std::move(jwt->caps), &clock = clock_,
                   done = std::move(done)](MaybeError signature_error) mutable {
      if (signature_error) return done(std::move(*signature_error));
      // The token may have expired while it waited. Its client then asks for a new one.
      if (!error) error = check_exp(exp, unix_time(clock));
      if constexpr (std::same_as<Claims, ConnectionClaims>) {
        if (!error) error = read_caps(caps, claims);
      }
      if (!error) return done(std::move(claims));
      error->user = std::move(claims.user);
      done(std::move(*error));
    };

    if (rules_.client_config().insecure_skip_token_signature_verify) return finish({});
    const Algorithm* algorithm = Algorithm::find(jwt->algorithm);
    if (algorithm == nullptr) {
      return finish(invalid_token("header \"alg\" " + quote(jwt->algorithm) +
                                  " is not HS*, RS*, PS*, ES* or EdDSA"));
    }
    if (endpoint().empty()) {
      return finish(check_with_static_key({algorithm, jwt->signed_text, jwt->signature}));
    }
    check_with_jwks(*jwt, *algorithm, *values, std::move(finish), std::move(scheduler));
  }

 private:
  TokenError mismatch(std::string_view claim, const std::string& value,
                      std::string_view option) const {
    const std::string subject = "claim " + quote(claim);
    return invalid_token(
        value.empty()
            ? subject + " is missing, and " + settings_.key(option) + " requires it"
            : subject + " is " + quote(value) + ", which does not match " + settings_.key(option));
  }

  TokenError pattern_mismatch(std::string_view claim, const std::string& value,
                              std::string_view option) const {
    TokenError error = mismatch(claim, value, option);
    if (!value.empty() && settings_.pattern_extent() == Regex::Extent::whole) {
      error.reason += "; with a JWKS endpoint, the pattern must match the whole value";
    }
    return error;
  }

  /// Applies `issuer_regex` and `audience_regex`, and returns their named groups.
  TokenResult<TemplateValues> match_patterns(const Jwt& jwt) const {
    TemplateValues values;
    if (settings_.issuer_pattern) {
      auto groups = settings_.issuer_pattern->capture(jwt.issuer, settings_.pattern_extent());
      if (!groups) return pattern_mismatch("iss", jwt.issuer, "issuer_regex");
      values = std::move(*groups);
    }
    if (!settings_.audience_pattern) return values;
    for (const std::string& audience : jwt.audiences) {
      auto groups = settings_.audience_pattern->capture(audience, settings_.pattern_extent());
      if (!groups) continue;
      groups->merge(values);
      return std::move(*groups);
    }
    return pattern_mismatch("aud", list_audiences(jwt), "audience_regex");
  }

  MaybeError check_audience_and_issuer(const Jwt& jwt) const {
    const config::Token& options = settings_.options;
    if (!options.audience.empty() && std::ranges::count(jwt.audiences, options.audience) == 0) {
      return mismatch("aud", list_audiences(jwt), "audience");
    }
    if (!options.issuer.empty() && jwt.issuer != options.issuer) {
      return mismatch("iss", jwt.issuer, "issuer");
    }
    return check_unexpected_audience(jwt);
  }

  /// A token that names its recipients is for nobody else (RFC 7519, 4.1.3). Settings that name
  /// only an issuer say that all of that issuer's tokens are meant for this server.
  MaybeError check_unexpected_audience(const Jwt& jwt) const {
    if (settings_.has_audience_or_issuer() || settings_.options.insecure_allow_any_audience) {
      return std::nullopt;
    }
    const auto named = std::ranges::find_if_not(jwt.audiences, &std::string::empty);
    if (named == jwt.audiences.end()) return std::nullopt;
    return invalid_token("claim \"aud\" is " + quote(list_audiences(jwt)) +
                         ", and no audience is set; if such tokens are meant for Gyre, add " +
                         settings_.key("audience") + ": " + quote(*named));
  }

  TokenError missing_key(const SignedText& token, std::string_view option) const {
    return invalid_token("header \"alg\" " + quote(token.algorithm->name) + " needs " +
                         settings_.key(option) + ", which is not set");
  }

  TokenError bad_signature(std::string_view option) const {
    return invalid_token("the signature does not match " + settings_.key(option));
  }

  MaybeError check_with_static_key(const SignedText& token) const {
    switch (token.algorithm->kind) {
      case KeyKind::hmac:
        return check_with_secrets(token);
      case KeyKind::rsa:
        return check_with_public_key(token, settings_.rsa, "rsa_public_key");
      case KeyKind::ecdsa:
        return check_with_public_key(token, settings_.ecdsa, "ecdsa_public_key");
      case KeyKind::ed25519:
        break;
    }
    return missing_key(token, "jwks_public_endpoint");
  }

  MaybeError check_with_secrets(const SignedText& token) const {
    if (settings_.hmac && settings_.hmac->verify(token)) return std::nullopt;
    if (settings_.previous_hmac && settings_.previous_hmac->verify(token)) {
      const std::int64_t until = settings_.options.hmac_previous_secret_key_valid_until;
      if (until <= 0 || clock_.unix_seconds() <= until) return std::nullopt;
      return invalid_token("it is signed with the previous secret, and " +
                           settings_.key("hmac_previous_secret_key_valid_until") + " has passed");
    }
    if (!settings_.hmac) return missing_key(token, "hmac_secret_key");
    return bad_signature("hmac_secret_key");
  }

  MaybeError check_with_public_key(const SignedText& token, const std::optional<PublicKey>& key,
                                   std::string_view option) const {
    if (!key) return missing_key(token, option);
    if (!key->suits(*token.algorithm)) {
      return invalid_token("header \"alg\" " + quote(token.algorithm->name) +
                           " does not suit the curve or type of " + settings_.key(option));
    }
    if (!key->verify(token)) return bad_signature(option);
    return std::nullopt;
  }

  void check_with_jwks(const Jwt& jwt, const Algorithm& algorithm, const TemplateValues& values,
                       Completion<MaybeError> done, Scheduler scheduler) const {
    const auto refuse = [&](std::string_view problem) {
      done(invalid_token(settings_.key("jwks_public_endpoint").append(problem)));
    };
    if (algorithm.kind == KeyKind::hmac) return refuse(" is set, which rules out HMAC tokens");
    if (jwt.key_id.empty()) return refuse(" is set, and header \"kid\" is missing");
    if (values_escape_path(endpoint(), values)) {
      return refuse(" gets ., .. or an empty segment in its path from the token's claims");
    }

    auto verify = [algorithm = &algorithm, key_id = jwt.key_id, text = std::string{jwt.signed_text},
                   signature = jwt.signature,
                   done = std::move(done)](const JwksCache::Lookup& keys) {
      done(keys ? (*keys)->verify(key_id, {algorithm, text, signature}) : keys.error());
    };
    jwks_->find(expand_endpoint(endpoint(), values), jwt.key_id,
                [verify = std::move(verify),
                 scheduler = std::move(scheduler)](JwksCache::Lookup keys) mutable {
                  if (!scheduler) return verify(keys);
                  scheduler(std::bind_front(std::move(verify), std::move(keys)));
                });
  }

  TokenSettings settings_;
  const ChannelRules& rules_;
  const Clock& clock_;
  std::shared_ptr<const JwksCache> jwks_;
};

TokenVerifier::TokenVerifier(const ChannelRules& rules, const Clock& clock, HttpClient& http,
                             const TokenVerifier* predecessor) {
  const config::Client& client = rules.client_config();
  const auto make_policy = [&](const config::Token& options, std::string_view section) {
    const std::string& endpoint = options.jwks_public_endpoint;
    auto jwks = predecessor != nullptr ? predecessor->cache_of(endpoint) : nullptr;
    if (!jwks) jwks = cache_of(endpoint);
    if (!jwks) jwks = std::make_shared<const JwksCache>(clock, http);
    return std::make_shared<const Policy>(load_or_throw(options, section), rules, clock,
                                          std::move(jwks));
  };
  connection_ = make_policy(client.token, kTokenSection);
  subscription_ = client.subscription_token.enabled
                      ? make_policy(client.subscription_token, kSubscriptionTokenSection)
                      : connection_;
}

std::shared_ptr<const JwksCache> TokenVerifier::cache_of(std::string_view endpoint) const {
  for (const Policy* policy : {connection_.get(), subscription_.get()}) {
    if (policy != nullptr && policy->endpoint() == endpoint) return policy->jwks();
  }
  return nullptr;
}

void TokenVerifier::verify_connection(std::string_view token,
                                      Completion<TokenResult<ConnectionClaims>> done,
                                      Scheduler scheduler) const {
  connection_->verify<ConnectionClaims>(token, std::move(done), std::move(scheduler));
}

void TokenVerifier::verify_subscription(std::string_view token,
                                        Completion<TokenResult<SubscriptionClaims>> done,
                                        Scheduler scheduler) const {
  subscription_->verify<SubscriptionClaims>(token, std::move(done), std::move(scheduler));
}

}  // namespace gyre
