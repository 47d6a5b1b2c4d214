#include "server/cli/credentials.hpp"

#include "proto/json_writer.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/jwt.hpp"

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

std::string make_token(const config::Token& settings, const TokenSpec& spec) {
  const std::int64_t now = SystemClock{}.unix_seconds();
  std::string claims;
  proto::JsonWriter json{claims};
  json.begin_object();
  if (!spec.user.empty()) {
    json.key(settings.user_id_claim.empty() ? "sub" : settings.user_id_claim).string(spec.user);
  }
  if (spec.ttl > 0) json.key("exp").number(now + spec.ttl);
  json.key("iat").number(now);
  if (spec.lasting) json.key("expire_at").number(0);
  if (!settings.audience.empty()) json.key("aud").string(settings.audience);
  if (!settings.issuer.empty()) json.key("iss").string(settings.issuer);
  if (!spec.channel.empty()) json.key("channel").string(spec.channel);
  if (spec.force_recovery) {
    json.key("override").begin_object();
    json.key("force_recovery").begin_object().key("value").boolean(true).end_object();
    json.end_object();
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
