#include "config/features.hpp"

#include <algorithm>

#include "config/glob.hpp"
#include "config/options.hpp"
#include "config/text.hpp"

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
    {"bans in a database", kBanStorage,
     "{{user_block,token_revoke,user_tokens_invalidate}.redis,database}.*", "redis", "",
     "database"},
    {"a separate controller", "controller.enabled", "controller.*"},
    {"map and shared poll subscriptions", "channel.*.subscription_type",
     "{shared_poll.*,channel.*.{map,shared_poll}.*}", "stream"},
    {"map presence", "channel.*.map_{clients,users}_presence_channel_prefix", "", ""},
    {"a map broker", "map_broker.type", "map_broker.*", "memory"},
    {"consumers", "consumers*.enabled", "{consumers,consumers*.*}"},
    {"the gRPC API", "grpc_api.enabled", "grpc_api.*"},
    {"an admin page of your own", "admin.web_{path,proxy_address}", "", ""},
    {"Graphite metrics", "graphite.enabled", "graphite.*"},
    {"OpenTelemetry", "opentelemetry.enabled", "opentelemetry.*"},
    {"the Swagger page", "swagger.enabled", "swagger.*"},
    {"the debug endpoints", "debug.enabled", "debug.*"},
};

constexpr std::string_view kInert[] = {
    "broker.redis.force_resp2",
    "broker.redis.history_use_lists",
    "broker.redis.replica_client.enabled",
    "client.batch_periodic_events",
    "client.rate_limit.redis_user_command.redis.force_resp2",
    "client.rate_limit.redis_user_command.redis.replica_client.enabled",
    "client.reply_without_queue",
    "enable_unreleased_features",
    "engine.redis.force_resp2",
    "engine.redis.history_use_lists",
    "engine.redis.presence_hash_field_ttl",
    "engine.redis.presence_user_mapping",
    "engine.redis.replica_client.enabled",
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
    "websocket.read_buffer_size",
    "websocket.use_write_buffer_pool",
    "websocket.write_buffer_size",
};

// These serve a missing feature whose switch is elsewhere.
constexpr std::string_view kUnread[] = {
    "{client.proxy.*,channel.proxy.*,rpc.proxy,proxies*}.{grpc.*,grpc_metadata}",
    "channel.proxy.{map_publish,map_remove,shared_poll_refresh}.*",
    "client.rate_limit.{client,user,redis_user}_command.{map_publish,map_remove,track,untrack}.*",
};

// Gyre gathers none, so this asks for nothing that is not so.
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
  patterns.insert(patterns.end(), std::begin(kInert), std::end(kInert));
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

bool is_zero(std::string_view value) { return value.empty() || parse_bool(value) == false; }

}  // namespace

std::span<const MissingFeature> missing_features() { return kMissing; }

std::span<const std::string_view> inert_keys() { return kInert; }

bool is_foreign_key(std::string_view key) {
  // Whole sections are accepted unread, which must not hide a misspelled switch.
  const std::size_t slips = edit_distance(key.substr(key.rfind('.') + 1), "enabled");
  return matches_a_key(key) && (slips == 0 || slips > 2);
}

bool is_foreign_section(const std::string& key) {
  return !matches_a_key(key) && matches_a_key(key + ".enabled");
}

bool is_foreign_variable(std::string_view name) {
  static const Glob names = compile_for_variables(every_key());
  return names.matches(lower(name));
}

void ForeignSettings::set(const std::string& key, std::string_view value,
                          const std::string& where) {
  by_variable_[lower(variable_of(key))] = {key, lower(trim(value)), where};
}

bool ForeignSettings::claims(const std::string& key, std::string_view value,
                             const std::string& where) {
  bool claimed = false;
  for (const MissingFeature& feature : kMissing) {
    if (key != feature.switch_key && key != feature.gate) continue;
    set(key, value, where);
    claimed = claimed || (key == feature.switch_key && lower(trim(value)) == feature.on);
  }
  return claimed;
}

bool ForeignSettings::is_on(const MissingFeature& feature, const Setting& setting) const {
  const auto says_no = [](std::string_view value) {
    return is_zero(value) || value == "no" || value == "off";
  };
  if (says_no(setting.value) || setting.value == feature.off) return false;
  if (!feature.on.empty() && setting.value != feature.on) return false;
  if (feature.gate.empty()) return true;
  const auto gate = by_variable_.find(lower(variable_of(feature.gate)));
  return gate != by_variable_.end() && !says_no(gate->second.value);
}

/// Bans that were meant to last must not turn out to have lived in memory.
void ForeignSettings::judge_ban_storage(const Config& config, Report& report) const {
  const Glob switches = compile_for_variables(kBanStorage);
  for (const auto& [variable, setting] : by_variable_) {
    if (!switches.matches(variable) || matches("^(|memory|database)$", setting.value)) continue;
    if (setting.value != "redis") {
      report.add({Severity::error, setting.where, setting.key,
                  shown(setting.value) + " is not one of its values", "write memory or redis"});
    } else if (config.broker_half().type == EngineType::redis) {
      report.add({Severity::warning, setting.where, setting.key,
                  "Gyre keeps bans in the broker's Redis, and does not read those in this one",
                  "send the bans again, and remove the section"});
    } else if (config.broker_half().type == EngineType::sqlite) {
      report.add({Severity::warning, setting.where, setting.key,
                  "Gyre keeps bans in the engine's file, and does not read those in Redis",
                  "send the bans again, and remove the section"});
    } else {
      report.add({Severity::error, setting.where, setting.key,
                  "asks for bans that outlast a restart, which Gyre keeps in the broker's Redis",
                  "set engine.type to redis or sqlite, or remove the section"});
    }
  }
}

void ForeignSettings::judge(const Config& config, Report& report) const {
  if (by_variable_.empty()) return;
  judge_ban_storage(config, report);
  for (const MissingFeature& feature : kMissing) {
    const Glob switches = compile_for_variables(feature.switch_key);
    for (const auto& [variable, setting] : by_variable_) {
      if (!switches.matches(variable) || !is_on(feature, setting)) continue;
      report.add({Severity::error, setting.where, setting.key,
                  "asks for " + std::string{feature.name} + ", which Gyre does not have",
                  feature.off.empty() ? "remove it" : "set it to " + std::string{feature.off}});
    }
  }
  for (const std::string_view key : kInert) {
    const auto found = by_variable_.find(lower(variable_of(key)));
    if (found == by_variable_.end() || is_zero(found->second.value)) continue;
    report.add({Severity::note, found->second.where, std::string{key}, "has no effect in Gyre",
                "it can be removed"});
  }
}

}  // namespace gyre::config
