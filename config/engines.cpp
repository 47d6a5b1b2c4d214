#include "config/engines.hpp"

#include <algorithm>

#include "config/pem.hpp"
#include "config/schema/options.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

constexpr std::string_view kLimiterStoreKey = "client.rate_limit.redis_user_command.redis";

bool has_nats(const Config& config) { return config.broker_half().type == EngineType::nats; }

template <class RedisType, class ConfigType>
std::vector<std::pair<std::string, RedisType*>> redis_of(ConfigType& config) {
  std::vector<std::pair<std::string, RedisType*>> all;
  const auto add = [&](const std::string& key, auto& engine, bool used) {
    if (used && engine.type == EngineType::redis) all.emplace_back(key + ".redis", &engine.redis);
  };
  auto& limiter = config.client.rate_limit.redis_user_command;
  add("engine", config.engine,
      !config.broker.enabled || !config.presence_manager.enabled ||
          (limiter.enabled && limiter.redis.reuse_from_engine));
  add("broker", config.broker, config.broker.enabled);
  add("presence_manager", config.presence_manager, config.presence_manager.enabled);
  if (limiter.enabled && !limiter.redis.reuse_from_engine) {
    all.emplace_back(kLimiterStoreKey, &limiter.redis);
  }
  return all;
}

void check_redis(const Redis& redis, const std::string& prefix, Report& report) {
  if (redis.prefix.empty()) {
    report.error(prefix + "prefix", "is empty", "give it at least one character");
  } else if (redis.prefix.find_first_of("{}") != std::string::npos) {
    report.error(prefix + "prefix", "has a brace, which a Cluster would take for a hash tag",
                 "leave out { and }");
  }
  for (const auto& [key, name] : {std::pair{"client_name", &redis.client_name},
                                  {"sentinel_client_name", &redis.sentinel_client_name}}) {
    if (regex_matches("^[!-~]*$", *name)) continue;
    report.error(prefix + key, "is not a name that Redis takes", "write ASCII without spaces");
  }
  check_dial_tls(redis.tls, prefix + "tls.", report);
  check_dial_tls(redis.sentinel_tls, prefix + "sentinel_tls.", report);
}

void check_limiter_store(const Config& config, Report& report) {
  const SharedCommandLimits& limiter = config.client.rate_limit.redis_user_command;
  if (!limiter.enabled || !limiter.redis.reuse_from_engine) return;
  if (config.engine.type == EngineType::redis) return;
  report.error(std::string{kLimiterStoreKey} + ".reuse_from_engine", "has no Redis to reuse",
               "set engine.type to redis, or give the limiter an address of its own");
}

void check_sqlite(const Config& config, Report& report) {
  const std::string key = "engine.sqlite.path";
  const std::string& path = config.engine.sqlite.path;
  if (config.engine.type != EngineType::sqlite) {
    // If no source sets the type, check_forgotten_switches() refuses the path.
    if (!path.empty() && report.is_set("engine.type")) {
      report.warn(key, "is not used", "set engine.type to sqlite, or remove it");
    }
    return;
  }
  if (path.empty() || path.ends_with('/') || path == ":memory:" ||
      path.find('\0') != std::string::npos) {
    report.error(key, "names no file", "write it like /var/lib/gyre/history.db");
  }
  if (config.broker.enabled) {
    report.error("broker.enabled", "takes history from the SQLite engine, which would keep nothing",
                 "turn it off, or choose another engine.type");
  }
}

/// A URL may hold a password or a token, and is never shown.
void check_nats_urls(const std::string& urls, Report& report) {
  const std::string key = "broker.nats.url";
  const char* remedy =
      "write it like nats://user:password@host:4222 or tls://host:4222, with commas between "
      "servers and any odd character of the password percent-encoded";
  const std::string credentials = R"((([^\x00-\x20/%]|%[0-9a-f]{2})*@)?)";
  const std::string host = R"((\[[0-9a-f:.]+\]|[\w.-]+))";
  const std::string port =
      R"((:([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?)";
  const std::string server = "(?i)^((nats|tls)://)?" + credentials + host + port + "/?$";

  const std::vector<std::string> items = split(trim(urls), ',');
  if (items.empty()) report.error(key, "names no server", remedy);
  for (std::size_t index = 0; index < items.size(); ++index) {
    const std::string item = items.size() > 1 ? "item " + std::to_string(index + 1) + ": " : "";
    if (regex_matches("(?i)^wss?://", trim(items[index]))) {
      report.error(key, item + "asks for NATS over WebSocket, which Gyre does not have",
                   "give the server's client port, like nats://host:4222");
    } else if (!regex_matches(server, trim(items[index]))) {
      report.error(key, item + "is not a NATS server's URL", remedy);
    }
  }
}

void check_nats(const Nats& nats, Report& report) {
  check_nats_urls(nats.url, report);
  check_dial_tls(nats.tls, "broker.nats.tls.", report);
  if (!regex_matches(R"(^[^\x00-\x20.*>]+(\.[^\x00-\x20.*>]+)*$)", nats.prefix)) {
    report.error("broker.nats.prefix", "is not a NATS subject",
                 "write words with a dot between each two, and no space, * or >");
  }
  if (!nats.raw_mode.enabled) return;
  if (regex_matches(R"([\x00-\x20]|^\.|\.\.)", nats.raw_mode.prefix)) {
    report.error("broker.nats.raw_mode.prefix", "cannot start a NATS subject",
                 "write it like events. with no space, and no dot at the start or after another");
  }
  for (const auto& [from, to] : nats.raw_mode.channel_replacements) {
    const std::string key = "broker.nats.raw_mode.channel_replacements";
    if (from.empty()) report.error(key, "has an empty key", "give the text to replace");
    if (regex_matches(R"([\x00-\x20])", to)) {
      report.error(key, "would put a space or a control character in a subject", "remove it");
    }
  }
}

/// Each set of channel options, with the start of its keys.
std::vector<std::pair<std::string, const ChannelOptions*>> channel_options_of(const Channel& in) {
  std::vector<std::pair<std::string, const ChannelOptions*>> all;
  all.emplace_back(std::string{kWithoutNamespaceKey} + '.', &in.without_namespace);
  for (const ChannelOptions& options : in.namespaces) {
    all.emplace_back(item_key(kNamespacesKey, options.name) + '.', &options);
  }
  return all;
}

/// Centrifugo starts with each of these, so only one that would lose messages untold is an error.
void check_channels_on_nats(const Config& config, Report& report) {
  const bool raw = config.broker.nats.raw_mode.enabled;
  for (const auto& [prefix, options] : channel_options_of(config.channel)) {
    for (const auto& [name, is_set] : {std::pair{"history_size", options->history_size > 0},
                                       {"force_positioning", options->force_positioning},
                                       {"allow_positioning", options->allow_positioning},
                                       {"force_recovery", options->force_recovery},
                                       {"allow_recovery", options->allow_recovery}}) {
      if (!is_set) continue;
      report.warn(prefix + name, "cannot work, as a NATS broker keeps no history",
                  "remove it, or use Redis as the broker");
    }
    for (const auto& [name, is_set] :
         {std::pair{"join_leave", options->join_leave},
          {"allowed_delta_types", !options->allowed_delta_types.empty()}}) {
      if (!raw || !is_set) continue;
      report.warn(prefix + name, "cannot work, as NATS in raw mode carries only payloads",
                  "remove it, or turn broker.nats.raw_mode off");
    }
    if (raw && options->allow_tags_filter) {
      report.error(prefix + "allow_tags_filter",
                   "would lose publications, as NATS in raw mode carries no tags to match",
                   "remove it, or turn broker.nats.raw_mode off");
    }
  }
}

void check_presence(const Config& config, Report& report) {
  const bool wanted = config.channel.without_namespace.presence ||
                      std::ranges::any_of(config.channel.namespaces, &ChannelOptions::presence);
  const Engine& store = config.presence_half();
  const std::string section = config.presence_manager.enabled ? "presence_manager" : "engine";
  if (store.type != EngineType::redis) {
    if (!wanted || !(has_nats(config) || config.broker_half().type == EngineType::redis)) return;
    report.warn(section + ".type",
                "keeps presence in memory, so each node of the cluster lists only its own clients",
                "enable presence_manager with type redis");
    return;
  }

  const Duration ttl = store.redis.presence_ttl;
  const Duration interval = config.client.presence_update_interval;
  if (ttl > interval) return;
  // Without such a namespace, only a subscription that overrides its options has presence.
  report.add({wanted ? Severity::error : Severity::warning, "", section + ".redis.presence_ttl",
              format_duration(ttl) + " ends before an entry is renewed",
              "set it above client.presence_update_interval, now " + format_duration(interval)});
}

}  // namespace

std::vector<std::pair<std::string, Redis*>> redis_in_use(Config& config) {
  return redis_of<Redis>(config);
}

std::vector<std::pair<std::string, Tls*>> engine_tls_in_use(Config& config) {
  std::vector<std::pair<std::string, Tls*>> all;
  for (const auto& [key, redis] : redis_in_use(config)) {
    all.emplace_back(key + ".tls", &redis->tls);
    all.emplace_back(key + ".sentinel_tls", &redis->sentinel_tls);
  }
  if (has_nats(config)) all.emplace_back("broker.nats.tls", &config.broker.nats.tls);
  return all;
}

void check_engines(const Config& config, Report& report) {
  for (const auto& [key, redis] : redis_of<const Redis>(config)) {
    check_redis(*redis, key + '.', report);
  }
  check_sqlite(config, report);
  check_limiter_store(config, report);
  check_presence(config, report);
  if (!has_nats(config)) return;
  check_nats(config.broker.nats, report);
  check_channels_on_nats(config, report);
}

}  // namespace gyre::config
