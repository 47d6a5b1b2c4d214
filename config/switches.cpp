#include "config/switches.hpp"

#include <cstddef>
#include <string>

#include "config/engines.hpp"
#include "config/proxies.hpp"
#include "config/rate_limits.hpp"
#include "config/schema/options.hpp"

namespace gyre::config {
namespace {

class SwitchCheck {
 public:
  SwitchCheck(const Config& config, Report& report) : config_{config}, report_{report} {}

  void run() {
    check_tls("http_server.tls", config_.http_server.tls);
    check_tls("http_server.internal_tls", config_.http_server.internal_tls);
    check_engines();
    check_client();
    check_backends();
    check_rate_limits();
    check_transforms("client.connect_code_to_unidirectional_disconnect",
                     config_.client.connect_code_to_unidirectional_disconnect);
    check_transforms("uni_sse.connect_code_to_http_response",
                     config_.uni_sse.connect_code_to_http_response);
    check_transforms("uni_http_stream.connect_code_to_http_response",
                     config_.uni_http_stream.connect_code_to_http_response);
  }

 private:
  /// `on` and `off` are the two values that the message offers for the switch.
  void require(const std::string& section, const std::string& name, const std::string& consequence,
               const std::string& on, const std::string& off) {
    const std::string key = section + '.' + name;
    if (report_.is_set(key) || report_.has_error(key)) return;
    report_.add({Severity::error, report_.origin_within(section), key,
                 "is not set, so " + consequence,
                 "add `" + key + ": " + on + "`, or `" + off + "` if that is meant"});
  }

  void require_enabled(const std::string& section, bool is_filled_in,
                       const std::string& consequence = "the keys beside it would do nothing") {
    if (is_filled_in) require(section, "enabled", consequence, "true", "false");
  }

  void check_tls(const std::string& section, const Tls& tls) {
    require_enabled(section,
                    !tls.cert_pem.empty() || !tls.key_pem.empty() || !tls.client_ca_pem.empty() ||
                        !tls.server_ca_pem.empty() || !tls.server_name.empty() ||
                        tls.insecure_skip_verify,
                    "the TLS settings beside it would not be used");
  }

  /// The type of engine whose server or file the section names; else empty.
  std::string type_implied_by(const std::string& section, const Engine& engine) const {
    const Redis& redis = engine.redis;
    if ((report_.is_set(section + ".redis.address") && !redis.address.empty()) ||
        !redis.sentinel_address.empty() || !redis.cluster_address.empty()) {
      return "redis";
    }
    if (report_.is_set(section + ".nats.url")) return "nats";
    return engine.sqlite.path.empty() ? "" : "sqlite";
  }

  void check_type(const std::string& section, const Engine& engine) {
    const std::string type = type_implied_by(section, engine);
    if (type.empty()) return;
    require(section, "type", "the node would run in memory and ignore " + section + '.' + type,
            type, "memory");
  }

  void check_half(const std::string& section, const PresenceManager& half) {
    if (half.enabled) check_type(section, half);
    require_enabled(section,
                    half.type != EngineType::memory || !type_implied_by(section, half).empty());
  }

  void check_engines() {
    check_type("engine", config_.engine);
    check_half("broker", config_.broker);
    check_half("presence_manager", config_.presence_manager);
    Config copy = config_;
    for (const auto& [section, tls] : engine_tls_in_use(copy)) check_tls(section, *tls);
    const Nats::RawMode& raw = config_.broker.nats.raw_mode;
    require_enabled("broker.nats.raw_mode",
                    config_.broker_half().type == EngineType::nats &&
                        (!raw.prefix.empty() || !raw.channel_replacements.empty()));
  }

  void check_client() {
    const SubscriptionToken& token = config_.client.subscription_token;
    require_enabled("client.subscription_token",
                    !token.hmac_secret_key.empty() || !token.rsa_public_key.empty() ||
                        !token.ecdsa_public_key.empty() || !token.jwks_public_endpoint.empty() ||
                        !token.audience.empty() || !token.audience_regex.empty() ||
                        !token.issuer.empty() || !token.issuer_regex.empty(),
                    "subscription tokens would be verified by client.token");
    const PersonalChannel& personal = config_.client.subscribe_to_user_personal_channel;
    require_enabled("client.subscribe_to_user_personal_channel",
                    personal.single_connection || !personal.personal_channel_namespace.empty());
  }

  void check_backends() {
    const auto& [connect, refresh] = config_.client.proxy;
    const char* not_called = "the backend would never be called";
    require_enabled("client.proxy.connect", !connect.endpoint.empty(), not_called);
    require_enabled("client.proxy.refresh", !refresh.endpoint.empty(), not_called);
    require_enabled("events", !config_.events.endpoint.empty(), not_called);
    for (const auto& [key, proxy, used] : proxies_of(config_)) {
      if (used) check_tls(key + ".http.tls", proxy->http.tls);
    }
    if (config_.events.enabled) check_tls("events.tls", config_.events.tls);
  }

  /// These return whether the limit would apply, which makes its limiter count as filled in.
  bool check_limit(const std::string& section, const Limit& limit) {
    require_enabled(section, !limit.buckets.empty(), kLimitsNothing);
    return limit.enabled && !limit.buckets.empty();
  }

  bool check_operation(const std::string& section, const OperationLimit& limit,
                       const std::string& overrides) {
    const std::string list = section + '.' + overrides;
    bool is_enabled = check_limit(section, limit);
    for (std::size_t index = 0; index < limit.overrides.size(); ++index) {
      is_enabled |= check_limit(item_key(list, std::to_string(index)), limit.overrides[index]);
    }
    return is_enabled;
  }

  void check_limiter(const std::string& section, const CommandLimits& limits) {
    if (!limits.enabled && report_.is_set(section + ".enabled")) return;
    bool has_limit = check_limit(section + ".total", limits.total);
    has_limit |= check_limit(section + ".default", limits.fallback);
    has_limit |= check_limit(section + ".connect", limits.connect);
    has_limit |= check_limit(section + ".refresh", limits.refresh);
    has_limit |= check_operation(section + ".rpc", limits.rpc, "method_overrides");
    for (const auto& [name, member] : kChannelOperations) {
      has_limit |= check_operation(section + '.' + name, limits.*member, "namespace_overrides");
    }
    require_enabled(section, has_limit, kLimitsNothing);
  }

  void check_rate_limits() {
    const RateLimit& limits = config_.client.rate_limit;
    check_limiter("client.rate_limit.client_command", limits.client_command);
    check_limiter("client.rate_limit.user_command", limits.user_command);
    check_limiter("client.rate_limit.redis_user_command", limits.redis_user_command);
    check_limiter("client.rate_limit.client_error",
                  {.enabled = limits.client_error.enabled, .total = limits.client_error.total});
  }

  template <class To>
  void check_transforms(const std::string& section, const CodeTransforms<To>& transforms) {
    require_enabled(section, !transforms.transforms.empty());
  }

  static constexpr const char* kLimitsNothing = "nothing would be limited";

  const Config& config_;
  Report& report_;
};

}  // namespace

void check_forgotten_switches(const Config& config, Report& report) {
  SwitchCheck{config, report}.run();
}

}  // namespace gyre::config
