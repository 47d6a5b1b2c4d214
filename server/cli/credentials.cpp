#include "server/cli/credentials.hpp"

#include "proto/json_writer.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/jwt.hpp"
#include "util/strings.hpp"

namespace gyre::cli {
namespace {

constexpr std::int64_t kTokenLifeSeconds = 300;

bool keeps_history(const config::Config& config, const std::string& channel) {
  const ChannelRules rules{config.channel, config.client};
  const config::ChannelOptions* options = rules.find(channel);
  return options != nullptr && options->has_history() &&
         config.effective_broker().type != config::EngineType::nats;
}

}  // namespace

std::string user_claim_of(const config::Token& settings) {
  return settings.user_id_claim.empty() ? "sub" : settings.user_id_claim;
}

std::string make_token(const config::Token& settings, const TokenSpec& spec) {
  const std::int64_t now = SystemClock{}.unix_seconds();
  std::string claims;
  proto::JsonWriter json{claims};
  const auto add_text = [&](const std::string& name, const std::string& text) {
    if (!text.empty() && !spec.claims.contains(name)) json.key(name).string(text);
  };
  const auto add_time = [&](const std::string& name, std::int64_t time) {
    if (!spec.claims.contains(name)) json.key(name).number(time);
  };
  json.begin_object();
  add_text(user_claim_of(settings), spec.user);
  if (spec.ttl > 0) add_time("exp", now + spec.ttl);
  add_time("iat", now);
  if (spec.lasting) add_time("expire_at", 0);
  add_text("aud", settings.audience);
  add_text("iss", settings.issuer);
  add_text("channel", spec.channel);
  if (spec.force_recovery && !spec.claims.contains("override")) {
    json.key("override").begin_object();
    json.key("force_recovery").begin_object().key("value").boolean(true).end_object();
    json.end_object();
  }
  for (const auto& [name, value] : spec.claims) {
    if (!json.raw_member(name, value)) throw CliError{"claim " + quote(name) + " is not JSON"};
  }
  json.end_object();
  return sign_token(claims, settings.hmac_secret_key);
}

Credentials credentials_for(const config::Config& config, const SubscribeArguments& arguments) {
  // Ask for recovery only where there is a history. Elsewhere it would succeed, and return nothing.
  Credentials credentials{arguments.token, arguments.subscription_token,
                          keeps_history(config, arguments.channel)};
  if (!arguments.token.empty()) return credentials;

  const auto sign = [&](const config::Token& settings, const std::string& channel) -> std::string {
    // With a JWKS endpoint the server ignores the secret.
    if (settings.hmac_secret_key.empty() || !settings.jwks_public_endpoint.empty()) return "";
    return make_token(settings, {.user = arguments.user,
                                 .channel = channel,
                                 .ttl = kTokenLifeSeconds,
                                 .lasting = true,
                                 .force_recovery = !channel.empty() && credentials.wants_recovery});
  };
  const config::Client& client = config.client;
  credentials.connection_token = sign(client.token, "");
  if (arguments.subscription_token.empty() && !credentials.connection_token.empty()) {
    credentials.subscription_token =
        sign(client.subscription_token.enabled ? client.subscription_token : client.token,
             arguments.channel);
  }
  return credentials;
}

}  // namespace gyre::cli
