#include "server/cli/token_commands.hpp"

#include <iostream>
#include <map>
#include <optional>

#include "config/schema/text.hpp"
#include "proto/json_reader.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/http_client/client.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

namespace gyre::cli {
namespace {

std::string describe(const TokenSpec& spec) {
  std::string text = "HS256 token for ";
  text += spec.user.empty() ? "an anonymous user" : "user " + quote(spec.user);
  if (!spec.channel.empty()) text += " and channel " + quote(spec.channel);
  if (spec.claims.contains("exp")) return text;
  return text + (spec.ttl > 0
                     ? ", valid for " + config::format_duration(std::chrono::seconds{spec.ttl})
                     : ", which never expires");
}

/// Replaces control characters, so that text from a token cannot drive the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, '?');
  return text;
}

/// Verifies tokens as the server does, but synchronously.
struct BlockingVerifier {
  explicit BlockingVerifier(const config::Config& config) : rules{config.channel, config.client} {}

  template <class Result>
  Result run(TokenVerifier::Method<Result> verify, std::string_view token) const {
    std::optional<Result> result;
    (verifier.*verify)(trim(token), [&](Result given) { result = std::move(given); }, {});
    return std::move(result.value());
  }

  ChannelRules rules;
  SystemClock clock;
  std::unique_ptr<HttpClient> http = make_blocking_http_client();
  TokenVerifier verifier{rules, clock, *http};
};

[[noreturn]] void refuse(const TokenError& error) {
  const bool unchecked = error.kind == TokenError::Kind::unavailable;
  throw CliError{(unchecked ? "the token cannot be checked: " : "the token is refused: ") +
                 error.reason};
}

std::optional<TokenError> check_expire_at(std::int64_t expire_at) {
  if (expire_at == 0 || expire_at > SystemClock{}.unix_seconds()) return std::nullopt;
  return TokenError{TokenError::Kind::expired, "the expire_at claim is in the past"};
}

// These two add the checks that the server makes after the verifier's.

TokenResult<ConnectionClaims> verify_connection(const config::Config& config,
                                                std::string_view token) {
  auto claims = BlockingVerifier{config}.run(&TokenVerifier::verify_connection, token);
  if (!claims) return claims;
  if (const auto error = check_expire_at(claims->expire_at)) return *error;
  if (claims->user.empty() && config.client.disallow_anonymous_connection_tokens) {
    return invalid_token(
        "it names no user, and client.disallow_anonymous_connection_tokens is set");
  }
  return claims;
}

TokenResult<SubscriptionClaims> verify_subscription(const config::Config& config,
                                                    std::string_view token) {
  auto claims = BlockingVerifier{config}.run(&TokenVerifier::verify_subscription, token);
  if (!claims) return claims;
  if (const auto error = check_expire_at(claims->grant.expire_at)) return *error;
  return claims;
}

template <class Claims>
std::optional<TokenError> error_of(const TokenResult<Claims>& result) {
  return result ? std::nullopt : std::optional{result.error()};
}

[[noreturn]] void reject_claims(const std::string& problem) {
  throw CliError{"--claims: " + problem, ExitStatus::usage};
}

std::map<std::string, std::string> read_extra_claims(const TokenArguments& arguments,
                                                     const config::Token& settings) {
  std::map<std::string, std::string> claims;
  if (arguments.claims.empty()) return claims;
  if (!is_utf8(arguments.claims)) reject_claims("is not UTF-8");
  proto::JsonReader json{arguments.claims};
  json.enter_object();
  while (json.next_key()) {
    const auto [claim, is_new] = claims.try_emplace(std::string{json.key()});
    if (!is_new) reject_claims(quote(claim->first) + " occurs twice");
    json.read_raw(claim->second);
  }
  if (!json.finish()) reject_claims("is not a JSON object: " + json.error().describe());

  if (const std::string user = user_claim_of(settings); claims.contains(user)) {
    reject_claims(quote(user) + " is the user; give it with --user");
  }
  if (claims.contains("channel")) {
    reject_claims(R"("channel" is the channel; give it with gensubtoken --channel)");
  }
  if (claims.contains("exp") && arguments.has_ttl) {
    reject_claims(R"("exp" clashes with --ttl; give only one of them)");
  }
  return claims;
}

}  // namespace

void generate_token(const config::Config& config, const TokenArguments& arguments) {
  TokenSpec spec = arguments.token;
  const config::Client& client = config.client;
  const bool separate = !spec.channel.empty() && client.subscription_token.enabled;
  const config::Token& settings = separate ? client.subscription_token : client.token;
  const std::string section = separate ? "client.subscription_token" : "client.token";
  if (settings.hmac_secret_key.empty()) {
    throw CliError{section + ".hmac_secret_key is not set; set it, or run gyre genconfig"};
  }
  if (!is_utf8(spec.user) || !is_utf8(spec.channel)) {
    throw CliError{"the user and the channel must be UTF-8 text"};
  }
  spec.claims = read_extra_claims(arguments, settings);

  const std::string token = make_token(settings, spec);
  const auto error = spec.channel.empty() ? error_of(verify_connection(config, token))
                                          : error_of(verify_subscription(config, token));
  if (error) {
    // A token that has expired, or is not valid yet, may be just what a test needs.
    if (!spec.claims.empty() && error->kind != TokenError::Kind::expired) {
      throw CliError{"the server would refuse this token: " + error->reason};
    }
    std::cerr << "warning: the server will refuse this token: " << error->reason << '\n';
  }
  std::cout << (arguments.quiet ? token : describe(spec) + ":\n" + token + '\n');
}

void check_connection_token(const config::Config& config, const std::string& token) {
  const auto claims = verify_connection(config, token);
  if (!claims) refuse(claims.error());
  std::cout << "valid token for "
            << (claims->user.empty() ? "anonymous user" : "user " + printable(claims->user))
            << "\npayload: " << claims->raw << '\n';
}

void check_subscription_token(const config::Config& config, const std::string& token) {
  const auto claims = verify_subscription(config, token);
  if (!claims) refuse(claims.error());
  std::cout << "valid subscription token for "
            << (claims->user.empty() ? "anonymous user" : "user \"" + printable(claims->user) + '"')
            << " and channel \"" << printable(claims->channel) << "\"\npayload: " << claims->raw
            << '\n';
}

}  // namespace gyre::cli
