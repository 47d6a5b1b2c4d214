#include "server/cli/token_commands.hpp"

#include <iostream>
#include <optional>

#include <nlohmann/json.hpp>

#include "config/schema/text.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/reason.hpp"
#include "server/auth/token_signer.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/http_client/client.hpp"

namespace gyre {
namespace {

/// Nothing, with the errors printed, if the server would not start with it.
std::optional<config::Config> load_for_tokens(const ConfigArguments& arguments) {
  config::Sources sources = sources_of(arguments);
  sources.resolve_pem = false;  // Whoever makes tokens need not be able to read the TLS key.
  config::Loaded loaded = load_checked(sources);
  if (!print_problems(loaded.report)) return std::nullopt;
  return std::move(loaded.config);
}

int fail(const std::string& cause) {
  std::cerr << "error: " << cause << '\n';
  return 1;
}

std::string claims_for(const TokenRequest& request, const config::Token& settings) {
  const std::int64_t now = SystemClock{}.unix_seconds();
  nlohmann::ordered_json claims;
  if (!request.user.empty()) {
    claims[settings.user_id_claim.empty() ? "sub" : settings.user_id_claim] = request.user;
  }
  if (request.ttl > 0) claims["exp"] = now + request.ttl;
  claims["iat"] = now;
  if (!settings.audience.empty()) claims["aud"] = settings.audience;
  if (!settings.issuer.empty()) claims["iss"] = settings.issuer;
  if (!request.channel.empty()) claims["channel"] = request.channel;
  return claims.dump();
}

std::string describe(const TokenRequest& request) {
  std::string text = "HS256 token for ";
  text += request.user.empty() ? "an anonymous user" : "user " + quote(request.user);
  if (!request.channel.empty()) text += " and channel " + quote(request.channel);
  return text + (request.ttl > 0
                     ? ", valid for " + config::format_duration(std::chrono::seconds{request.ttl})
                     : ", which never expires");
}

/// A user or a channel from a token, whole but unable to drive the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, '?');
  return text;
}

/// Verifies as the server does, but has the verdict by the time a call returns.
struct BlockingVerifier {
  explicit BlockingVerifier(const config::Config& config) : rules{config.channel, config.client} {}

  template <class Verdict>
  Verdict ask(TokenVerifier::Method<Verdict> verify, std::string_view token) const {
    std::optional<Verdict> verdict;
    (verifier.*verify)(trim(token), [&](Verdict given) { verdict = std::move(given); }, {});
    return std::move(verdict.value());
  }

  ChannelRules rules;
  SystemClock clock;
  std::unique_ptr<HttpClient> http = make_blocking_http_client();
  TokenVerifier verifier{rules, clock, *http};
};

int refuse(const TokenRefusal& refusal) {
  return fail((refusal.kind == TokenRefusal::Kind::unavailable ? "the token cannot be checked: "
                                                               : "the token is refused: ") +
              refusal.reason);
}

bool has_passed(std::int64_t expire_at) {
  return expire_at != 0 && expire_at <= SystemClock{}.unix_seconds();
}

TokenRefusal past_expire_at() {
  return {TokenRefusal::Kind::expired, "the expire_at claim is in the past"};
}

}  // namespace

int generate_token(const ConfigArguments& arguments, const TokenRequest& request) {
  const auto config = load_for_tokens(arguments);
  if (!config) return 1;
  const config::Client& client = config->client;
  const bool separate = !request.channel.empty() && client.subscription_token.enabled;
  const config::Token& settings = separate ? client.subscription_token : client.token;
  const std::string section = separate ? "client.subscription_token" : "client.token";
  if (settings.hmac_secret_key.empty()) {
    return fail(section + ".hmac_secret_key is not set; set it, or run gyre genconfig");
  }
  if (!settings.jwks_public_endpoint.empty() || !settings.audience_regex.empty() ||
      !settings.issuer_regex.empty()) {
    std::cerr << "warning: " << section << " asks for a JWKS key, or for a claim that matches a "
              << "pattern; the server will refuse this token\n";
  }

  std::string token;
  try {
    token = sign_token(claims_for(request, settings), settings.hmac_secret_key);
  } catch (const nlohmann::json::type_error&) {
    return fail("the user and the channel must be UTF-8 text");
  }
  std::cout << (request.quiet ? token : describe(request) + ":\n" + token + '\n');
  return 0;
}

int check_connection_token(const ConfigArguments& arguments, const std::string& token) {
  const auto config = load_for_tokens(arguments);
  if (!config) return 1;
  const auto claims = BlockingVerifier{*config}.ask(&TokenVerifier::verify_connection, token);
  if (!claims) return refuse(claims.error());
  if (has_passed(claims->expire_at)) return refuse(past_expire_at());
  if (claims->user.empty() && config->client.disallow_anonymous_connection_tokens) {
    return refuse(
        invalid_token("it names no user, and client.disallow_anonymous_connection_tokens is set"));
  }
  std::cout << "valid token for "
            << (claims->user.empty() ? "anonymous user" : "user " + printable(claims->user))
            << "\npayload: " << claims->raw << '\n';
  return 0;
}

int check_subscription_token(const ConfigArguments& arguments, const std::string& token) {
  const auto config = load_for_tokens(arguments);
  if (!config) return 1;
  const auto claims = BlockingVerifier{*config}.ask(&TokenVerifier::verify_subscription, token);
  if (!claims) return refuse(claims.error());
  if (has_passed(claims->grant.expire_at)) return refuse(past_expire_at());
  std::cout << "valid subscription token for "
            << (claims->user.empty() ? "anonymous user" : "user \"" + printable(claims->user) + '"')
            << " and channel \"" << printable(claims->channel) << "\"\npayload: " << claims->raw
            << '\n';
  return 0;
}

}  // namespace gyre
