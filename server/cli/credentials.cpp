#include "server/cli/credentials.hpp"

#include "proto/json_writer.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_signer.hpp"

namespace gyre::cli {
namespace {

constexpr std::int64_t kTokenLifeSeconds = 300;

bool keeps_history(const config::Config& config, const std::string& channel) {
  const ChannelRules rules{config.channel, config.client};
  const config::ChannelOptions* options = rules.find(channel);
  return options != nullptr && options->has_history() &&
         config.broker_half().type != config::EngineType::nats;
}

/// A connection token if `channel` is empty.
std::string make_token(const config::Token& settings, const std::string& user,
                       const std::string& channel, bool with_recovery) {
  // With a JWKS endpoint the server ignores the secret.
  if (settings.hmac_secret_key.empty() || !settings.jwks_public_endpoint.empty()) return "";
  const std::int64_t now = SystemClock{}.unix_seconds();
  std::string claims;
  proto::JsonWriter json{claims};
  json.begin_object();
  json.key(settings.user_id_claim.empty() ? "sub" : settings.user_id_claim).string(user);
  json.key("iat").number(now).key("exp").number(now + kTokenLifeSeconds).key("expire_at").number(0);
  if (!settings.audience.empty()) json.key("aud").string(settings.audience);
  if (!settings.issuer.empty()) json.key("iss").string(settings.issuer);
  if (!channel.empty()) json.key("channel").string(channel);
  if (with_recovery) {
    json.key("override").begin_object();
    json.key("force_recovery").begin_object().key("value").boolean(true).end_object();
    json.end_object();
  }
  json.end_object();
  return sign_token(claims, settings.hmac_secret_key);
}

}  // namespace

Credentials credentials_for(const config::Config& config, const SubscribeOrder& order) {
  // Recovery is never asked for blindly: without a history it succeeds, and returns nothing.
  Credentials credentials{order.token, order.subscription_token,
                          keeps_history(config, order.channel)};
  if (!order.token.empty()) return credentials;

  const config::Client& client = config.client;
  credentials.connection_token = make_token(client.token, order.user, "", false);
  if (order.subscription_token.empty() && !credentials.connection_token.empty()) {
    credentials.subscription_token =
        make_token(client.subscription_token.enabled ? client.subscription_token : client.token,
                   order.user, order.channel, credentials.wants_recovery);
  }
  return credentials;
}

}  // namespace gyre::cli
