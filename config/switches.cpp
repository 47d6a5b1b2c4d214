#include "config/switches.hpp"

#include <algorithm>
#include <string>

#include "config/proxies.hpp"

namespace gyre::config {
namespace {

/// A switch that is set, even to off, shows that the operator knows of it.
void check_mentioned(const std::string& key, bool is_on, bool is_filled_in, Report& report) {
  if (is_on || !is_filled_in || report.is_set(key)) return;
  if (std::ranges::count(report.problems(), key, &Problem::key) > 0) return;
  const std::string section = key.substr(0, key.rfind('.'));
  report.add({Severity::warning, report.origin_within(section), key,
              "is not set, so the keys beside it do nothing",
              "set it, even if only to its default"});
}

void check_tls_switch(const std::string& key, const Tls& tls, Report& report) {
  const bool has_pem =
      !tls.cert_pem.empty() || !tls.client_ca_pem.empty() || !tls.server_ca_pem.empty();
  check_mentioned(key + ".enabled", tls.enabled,
                  has_pem || !tls.server_name.empty() || tls.insecure_skip_verify, report);
}

bool names_servers(const Redis& redis) {
  return redis.address != Redis{}.address || !redis.sentinel_address.empty() ||
         !redis.cluster_address.empty();
}

void check_engine_switches(const Config& config, Report& report) {
  const auto check = [&](const std::string& key, const Engine& engine) {
    check_mentioned(key + ".type", engine.type != EngineType::memory, names_servers(engine.redis),
                    report);
    if (engine.type != EngineType::redis) return;
    check_tls_switch(key + ".redis.tls", engine.redis.tls, report);
    check_tls_switch(key + ".redis.sentinel_tls", engine.redis.sentinel_tls, report);
  };
  const auto check_half = [&](const std::string& key, const PresenceManager& half) {
    if (half.enabled) check(key, half);
    check_mentioned(key + ".enabled", half.enabled,
                    half.type != EngineType::memory || names_servers(half.redis), report);
  };
  check("engine", config.engine);
  check_half("broker", config.broker);
  check_half("presence_manager", config.presence_manager);
  if (config.broker_half().type != EngineType::nats) return;
  const Nats& nats = config.broker.nats;
  check_tls_switch("broker.nats.tls", nats.tls, report);
  check_mentioned("broker.nats.raw_mode.enabled", nats.raw_mode.enabled,
                  !nats.raw_mode.prefix.empty() || !nats.raw_mode.channel_replacements.empty(),
                  report);
}

void check_client_switches(const Client& client, Report& report) {
  const auto& [connect, refresh] = client.proxy;
  check_mentioned("client.proxy.connect.enabled", connect.enabled, !connect.endpoint.empty(),
                  report);
  check_mentioned("client.proxy.refresh.enabled", refresh.enabled, !refresh.endpoint.empty(),
                  report);
  const SubscriptionToken& token = client.subscription_token;
  check_mentioned("client.subscription_token.enabled", token.enabled,
                  !token.hmac_secret_key.empty() || !token.rsa_public_key.empty() ||
                      !token.ecdsa_public_key.empty() || !token.jwks_public_endpoint.empty(),
                  report);
  const PersonalChannel& personal = client.subscribe_to_user_personal_channel;
  check_mentioned("client.subscribe_to_user_personal_channel.enabled", personal.enabled,
                  personal.single_connection || !personal.personal_channel_namespace.empty(),
                  report);
}

}  // namespace

void check_forgotten_switches(const Config& config, Report& report) {
  // A switch's own value may be what was refused.
  if (report.has_errors()) return;
  check_tls_switch("http_server.tls", config.http_server.tls, report);
  check_tls_switch("http_server.internal_tls", config.http_server.internal_tls, report);
  check_engine_switches(config, report);
  check_client_switches(config.client, report);
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    if (used) check_tls_switch(key + ".http.tls", proxy->http.tls, report);
  }
  check_mentioned("events.enabled", config.events.enabled, !config.events.endpoint.empty(), report);
  if (config.events.enabled) check_tls_switch("events.tls", config.events.tls, report);

  const auto check_transforms = [&](const std::string& key, const auto& section) {
    check_mentioned(key + ".enabled", section.enabled, !section.transforms.empty(), report);
  };
  check_transforms("client.connect_code_to_unidirectional_disconnect",
                   config.client.connect_code_to_unidirectional_disconnect);
  check_transforms("uni_sse.connect_code_to_http_response",
                   config.uni_sse.connect_code_to_http_response);
  check_transforms("uni_http_stream.connect_code_to_http_response",
                   config.uni_http_stream.connect_code_to_http_response);
}

}  // namespace gyre::config
