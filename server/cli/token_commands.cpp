#include "server/cli/token_commands.hpp"

#include <iostream>
#include <optional>

#include "config/schema/text.hpp"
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

void refuse_if_past(std::int64_t expire_at) {
  if (expire_at == 0 || expire_at > SystemClock{}.unix_seconds()) return;
  refuse({TokenError::Kind::expired, "the expire_at claim is in the past"});
}

}  // namespace

void generate_token(const config::Config& config, const TokenArguments& arguments) {
  const TokenSpec& spec = arguments.token;
  const config::Client& client = config.client;
  const bool separate = !spec.channel.empty() && client.subscription_token.enabled;
  const config::Token& settings = separate ? client.subscription_token : client.token;
  const std::string section = separate ? "client.subscription_token" : "client.token";
  if (settings.hmac_secret_key.empty()) {
    throw CliError{section + ".hmac_secret_key is not set; set it, or run gyre genconfig"};
  }
  if (!settings.jwks_public_endpoint.empty() || !settings.audience_regex.empty() ||
      !settings.issuer_regex.empty()) {
    std::cerr << "warning: " << section << " asks for a JWKS key, or for a claim that matches a "
              << "pattern; the server will refuse this token\n";
  }

  if (!is_utf8(spec.user) || !is_utf8(spec.channel)) {
    throw CliError{"the user and the channel must be UTF-8 text"};
  }
  const std::string token = make_token(settings, spec);
  std::cout << (arguments.quiet ? token : describe(spec) + ":\n" + token + '\n');
}

void check_connection_token(const config::Config& config, const std::string& token) {
  const auto claims = BlockingVerifier{config}.run(&TokenVerifier::verify_connection, token);
  if (!claims) refuse(claims.error());
  refuse_if_past(claims->expire_at);
  if (claims->user.empty() && config.client.disallow_anonymous_connection_tokens) {
    refuse(
        invalid_token("it names no user, and client.disallow_anonymous_connection_tokens is set"));
  }
  std::cout << "valid token for "
            << (claims->user.empty() ? "anonymous user" : "user " + printable(claims->user))
            << "\npayload: " << claims->raw << '\n';
}

void check_subscription_token(const config::Config& config, const std::string& token) {
  const auto claims = BlockingVerifier{config}.run(&TokenVerifier::verify_subscription, token);
  if (!claims) refuse(claims.error());
  refuse_if_past(claims->grant.expire_at);
  std::cout << "valid subscription token for "
            << (claims->user.empty() ? "anonymous user" : "user \"" + printable(claims->user) + '"')
            << " and channel \"" << printable(claims->channel) << "\"\npayload: " << claims->raw
            << '\n';
}

}  // namespace gyre::cli
