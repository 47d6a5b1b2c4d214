#include "config/centrifugo/features.hpp"

#include <algorithm>
#include <set>

#include "config/schema/options.hpp"
#include "config/schema/spelling.hpp"
#include "config/schema/text.hpp"
#include "config/table.hpp"
#include "util/glob.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

constexpr std::string_view kBanStorage =
    "{user_block,token_revoke,user_tokens_invalidate}.storage_type";

// `channel.*.` stands for `without_namespace` and for every namespace.
constexpr MissingFeature kMissing[] = {
    {"automatic certificates", "http_server.tls_autocert.enabled", "http_server.tls_autocert.*"},
    {"HTTP/2", "http_server.h2c_external"},
    {"HTTP/3", "http_server.http3.enabled", "http_server.http3.*"},
    {"WebTransport", "webtransport.enabled", "webtransport.*"},
    {"the gRPC transport", "uni_grpc.enabled", "uni_grpc.*"},
    {"the subscribe stream proxy", "channel.*.subscribe_stream_proxy_enabled",
     "channel.{proxy.subscribe_stream.*,*.subscribe_stream_proxy_{name,bidirectional}}"},
    {"a Postgres broker", "broker.type", "broker.postgres.*", "redis", "broker.enabled",
     "postgres"},
    {"a broker of Redis and NATS together", "broker.type", "broker.redisnats.*", "redis",
     "broker.enabled", "redisnats"},
    {"bans in a database", kBanStorage, "{user_block,token_revoke,user_tokens_invalidate}.redis.*",
     "memory", "", "database"},
    {"a separate controller", "controller.enabled", "controller.*"},
    {"a Postgres map broker", "map_broker.type", "map_broker.postgres.*", "redis", "", "postgres"},
    {"the gRPC API", "grpc_api.enabled", "grpc_api.*"},
    {"an admin page of your own", "admin.web_{path,proxy_address}", "", ""},
    {"Graphite metrics", "graphite.enabled", "graphite.*"},
    {"OpenTelemetry", "opentelemetry.enabled", "opentelemetry.*"},
    {"the Swagger page", "swagger.enabled", "swagger.*"},
    {"the debug endpoints", "debug.enabled", "debug.*"},

    // The rest are features of Centrifugo PRO.
    {"CEL expressions", "channel.*_cel", "", ""},
    {"channel patterns", "channel.{patterns,*.pattern}", "", ""},
    {"rules for clients' publications", "{schemas*.name,channel.*.client_publication*}",
     "{schemas,schemas*.*}", ""},
    {"several JWKS providers", "client.token.jwks.{enabled,providers*}"},
    {"several JWKS providers", "client.subscription_token.jwks.{enabled,providers*}"},
    {"meta and labels from claims", "client.{,subscription_}token.{meta,labels}_from_claim*", "",
     ""},
    {"tokens for the server API", "http_api.jwks.*"},
    {"single sign-on for the admin page", "admin.oidc.*"},
    {"the channel state proxy", "channel.*.state_proxy_enabled",
     "{channel.{proxy.state.*,*.state_proxy_name},{engine,presence_manager}.redis.channel_state.*"
     "}"},
    {"the cache empty proxy", "channel.*.cache_empty_proxy_enabled",
     "channel.{proxy.cache_empty.*,*.cache_empty_proxy_name}"},
    {"several engines", "{brokers,presence_managers,map_brokers}*.enabled",
     "{brokers,presence_managers,map_brokers}{,*.*}"},
    {"a namespace's own engine", "channel.*.{broker,presence_manager}_name", "", ""},
    {"reads from Redis replicas", "*.redis.{subscribe_on,presence_read_from}_replica"},
    {"sharded pub/sub", "{engine,broker,map_broker}.redis.sharded_pub_sub_partitions",
     "*.redis.{use_precomputed_partition_tags,group_sharded_pub_sub_by_node}", ""},
    {"more labels on metrics",
     "prometheus.{additional_client_names*,client_labels*,channel_namespace_resolution,"
     "expose_transport_accept_protocol}",
     "", ""},
    {"push notifications", "push_notifications.*"},
    {"user status", "user_status.*"},
    {"the rate limit API", "distributed_rate_limit.*"},
    {"ClickHouse analytics", "clickhouse_analytics.*"},
    {"dictionary compression", "dictionary_compression.*"},
    {"the shared poll relay", "shared_poll_relay.*"},
    {"Sentry", "sentry.*"},
    {"a PostgreSQL database", "database.enabled", "database.*"},
};

constexpr std::string_view kWithoutEffect[] = {
    "broker.redis.force_resp2",
    "broker.redis.history_use_lists",
    "broker.redis.replica_client.enabled",
    "channel.*.publication_grouping_{disabled,max_delay}",
    "client.batch_periodic_events",
    "client.rate_limit.redis_user_command.redis.force_resp2",
    "client.rate_limit.redis_user_command.redis.replica_client.enabled",
    "client.reply_without_queue",
    "consumers*.redis_stream.{force_resp2,replica_client.enabled}",
    "enable_unreleased_features",
    "engine.redis.force_resp2",
    "engine.redis.history_use_lists",
    "engine.redis.presence_hash_field_ttl",
    "engine.redis.presence_user_mapping",
    "engine.redis.replica_client.enabled",
    "license",
    "map_broker.redis.{force_resp2,replica_client.enabled}",
    "node.info_metrics_aggregate_interval",
    "presence_manager.redis.force_resp2",
    "presence_manager.redis.presence_hash_field_ttl",
    "presence_manager.redis.presence_user_mapping",
    "presence_manager.redis.replica_client.enabled",
    "prometheus.native_histograms",
    "singleflight.enabled",
    "uni_websocket.compression_prepared_message_cache_size",
    "uni_websocket.read_buffer_size",
    "uni_websocket.use_write_buffer_pool",
    "uni_websocket.write_buffer_size",
    "websocket.compression_prepared_message_cache_size",
    "websocket.process_commands_off_read_loop",
    "websocket.read_buffer_size",
    "websocket.use_write_buffer_pool",
    "websocket.write_buffer_size",
    "{client.proxy.*,channel.proxy.*,rpc.proxy,proxies*}.http.use_fast_client",
};

// These belong to a missing feature whose switch is elsewhere, so they are accepted unread.
constexpr std::string_view kUnread[] = {
    "consumers*.{nats_jetstream,google_pub_sub,aws_sqs,azure_service_bus}.*",
    "{client.proxy.*,channel.proxy.*,rpc.proxy,proxies*}.{grpc.*,grpc_metadata}",
};

// Gyre gathers no usage statistics, so this key is accepted without a note.
constexpr std::string_view kUsageStats = "usage_stats.disabled";

Glob compile(std::string_view pattern) {
  std::string cause;
  return Glob::compile(pattern, cause).value();
}

/// Matches variables' names, in lower case.
Glob compile_for_variables(std::string_view pattern) {
  std::string underscored{pattern};
  std::ranges::replace(underscored, '.', '_');
  return compile(underscored);
}

std::string every_key() {
  std::vector<std::string> patterns{std::string{kUsageStats}};
  patterns.insert(patterns.end(), std::begin(kWithoutEffect), std::end(kWithoutEffect));
  patterns.insert(patterns.end(), std::begin(kUnread), std::end(kUnread));
  for (const MissingFeature& feature : kMissing) {
    patterns.emplace_back(feature.switch_key);
    if (!feature.other_keys.empty()) patterns.emplace_back(feature.other_keys);
  }
  return '{' + join(patterns, ",") + '}';
}

bool matches_a_key(std::string_view key) {
  static const Glob keys = compile(every_key());
  return keys.matches(key);
}

/// Returns `a[x].b` for `a[x].b[0].c`, because messages do not name list items by index.
std::string without_index(const std::string& key) {
  for (std::size_t at = 0; (at = key.find('[', at)) != std::string::npos; ++at) {
    const std::size_t end = key.find_first_not_of("0123456789", at + 1);
    const bool is_index = end != std::string::npos && key[end] == ']';
    if (is_index && key.substr(0, at) != kNamespacesKey) return key.substr(0, at);
  }
  return key;
}

/// A variable has no key besides its name, which `where` holds.
std::string key_to_show(const std::string& key, const std::string& where) {
  return lower(where).ends_with('_' + key) ? "" : key;
}

}  // namespace

std::span<const MissingFeature> missing_features() { return kMissing; }

std::span<const std::string_view> keys_without_effect() { return kWithoutEffect; }

bool is_zero(std::string_view value) {
  return regex_matches(R"((?i)^(|\[\]|\{\}|no|off)$)", value) || parse_bool(value) == false ||
         parse_duration(value) == Duration::zero();
}

bool is_unsupported_key(std::string_view key) {
  // Whole sections are accepted unread, which must not hide a misspelled switch.
  const std::string_view name = key.substr(key.rfind('.') + 1);
  return matches_a_key(key) && (name == "enabled" || !is_spelling_of(name, "enabled"));
}

bool is_unsupported_section(const std::string& key) {
  return !matches_a_key(key) && matches_a_key(key + ".enabled");
}

bool is_unsupported_variable(std::string_view name) {
  static const Glob names = compile_for_variables(every_key());
  return names.matches(lower(name));
}

void UnsupportedSettings::set(const std::string& key, std::string_view value,
                              const std::string& where) {
  by_variable_[lower(variable_of(key))] = {key, lower(trim(value)), where};
}

bool UnsupportedSettings::names_missing_feature(const std::string& key, std::string_view value,
                                                const std::string& where) {
  bool is_missing = false;
  for (const MissingFeature& feature : kMissing) {
    if (key != feature.switch_key && key != feature.gate) continue;
    set(key, value, where);
    is_missing = is_missing || (key == feature.switch_key && lower(trim(value)) == feature.on);
  }
  return is_missing;
}

const UnsupportedSettings::Setting* UnsupportedSettings::find(std::string_view key) const {
  const auto found = by_variable_.find(lower(variable_of(key)));
  return found == by_variable_.end() ? nullptr : &found->second;
}

bool UnsupportedSettings::is_on(const MissingFeature& feature, const Setting& setting) const {
  if (is_zero(setting.value) || setting.value == feature.off) return false;
  if (!feature.on.empty() && setting.value != feature.on) return false;
  if (feature.gate.empty()) return true;
  const Setting* gate = find(feature.gate);
  return gate != nullptr && !is_zero(gate->value);
}

void UnsupportedSettings::check_feature(const MissingFeature& feature, Report& report) const {
  const Glob switches = compile_for_variables(feature.switch_key);
  const std::string enabled_key =
      std::string{feature.switch_key.substr(0, feature.switch_key.rfind('.'))} + ".enabled";
  const bool is_section =
      enabled_key != feature.switch_key && switches.matches(lower(variable_of(enabled_key)));
  const Setting* enabled = is_section ? find(enabled_key) : nullptr;

  std::string remedy = feature.off.empty() ? "remove it" : "set it to " + std::string{feature.off};
  if (is_section && enabled == nullptr) remedy = "remove it, or set " + enabled_key + " to false";
  std::set<std::string> reported;
  for (const auto& [variable, setting] : by_variable_) {
    if (enabled != nullptr && &setting != enabled) continue;
    if (!switches.matches(variable) || !is_on(feature, setting)) continue;
    const std::string key = without_index(setting.key);
    if (!reported.insert(key).second) continue;
    // Version 12 of Centrifugo's Helm chart always passes this flag, and no value removes it.
    const bool is_from_chart = key == "grpc_api.enabled" && setting.where == "command line";
    if (is_from_chart) remedy = "have your backend call the HTTP API";
    report.add({is_from_chart ? Severity::warning : Severity::error, setting.where,
                key_to_show(key, setting.where),
                "asks for " + std::string{feature.name} + ", which Gyre does not have", remedy});
    if (is_section) return;
  }
}

/// Starting without the bans that Centrifugo PRO has stored would let those users back in.
void UnsupportedSettings::check_ban_storage(Report& report) const {
  const Glob switches = compile_for_variables(kBanStorage);
  for (const auto& [variable, setting] : by_variable_) {
    if (!switches.matches(variable)) continue;
    if (regex_matches("^(|memory|database)$", setting.value)) continue;
    report.add({Severity::error, setting.where, key_to_show(setting.key, setting.where),
                setting.value == "redis"
                    ? "Gyre stores bans by itself, and does not read those in this Redis"
                    : quote_if_short(setting.value) + " is not one of its values",
                "remove the section, and send its bans again through the API"});
  }
}

void UnsupportedSettings::report_to(Report& report) const {
  if (by_variable_.empty()) return;
  check_ban_storage(report);
  for (const MissingFeature& feature : kMissing) check_feature(feature, report);
  static const Glob without_effect = compile_for_variables(
      '{' + join({std::begin(kWithoutEffect), std::end(kWithoutEffect)}, ",") + '}');
  for (const auto& [variable, setting] : by_variable_) {
    if (!without_effect.matches(variable) || is_zero(setting.value)) continue;
    report.add({Severity::note, setting.where, key_to_show(setting.key, setting.where),
                "has no effect in Gyre", "it can be removed"});
  }
}

}  // namespace gyre::config
