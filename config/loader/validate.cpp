#include "config/loader/validate.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "config/loader/in_use.hpp"
#include "config/schema/secrets.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "config/sections/origin_pattern.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

constexpr const char* kReadyPath = "/ready";

struct ServedPath {
  std::string key;  // The option that holds the path.
  std::string path;
  bool is_served;
  bool is_internal;  // Whether it is on the internal listener.
};

std::vector<ServedPath> served_paths_of(const Config& config) {
  const auto endpoint = [](const std::string& name, const auto& section, bool is_served,
                           bool is_internal = false) {
    return ServedPath{name + ".handler_prefix", section.handler_prefix, is_served, is_internal};
  };
  const bool has_internal = config.http_server.has_internal_listener();
  return {
      endpoint("websocket", config.websocket, !config.websocket.disabled),
      endpoint("uni_websocket", config.uni_websocket, config.uni_websocket.enabled),
      endpoint("sse", config.sse, config.sse.enabled),
      endpoint("http_stream", config.http_stream, config.http_stream.enabled),
      endpoint("uni_sse", config.uni_sse, config.uni_sse.enabled),
      endpoint("uni_http_stream", config.uni_http_stream, config.uni_http_stream.enabled),
      endpoint("emulation", config.emulation, config.sse.enabled || config.http_stream.enabled),
      endpoint("init", config.init, config.init.enabled),
      endpoint("http_api", config.http_api, !config.http_api.disabled,
               has_internal && !config.http_api.external),
      endpoint("health", config.health, config.health.enabled, has_internal),
      endpoint("prometheus", config.prometheus, config.prometheus.enabled, has_internal),
      {"admin.handler_prefix",
       config.admin.handler_prefix.empty() ? "/" : config.admin.handler_prefix,
       config.admin.enabled, has_internal && !config.admin.external},
  };
}

bool is_admin_path(const Admin& admin, std::string_view path) {
  return admin.enabled && path.starts_with(admin.handler_prefix) &&
         regex_matches("^/admin/(init|auth|api|ui|ui/.*)$",
                       path.substr(admin.handler_prefix.size()));
}

/// Endpoints that share a listener need different paths.
void check_paths(const Config& config, Report& report) {
  std::map<std::pair<bool, std::string>, std::string> taken;
  if (config.health.enabled && config.health.handler_prefix == kReadyPath) {
    report.warn("health.handler_prefix", "takes the place of the readiness check",
                "give it another path to have both");
  } else if (config.health.enabled) {
    taken[{config.http_server.has_internal_listener(), kReadyPath}] = "the readiness check's path";
  }
  const bool admin_internal = config.http_server.has_internal_listener() && !config.admin.external;
  for (const auto& [key, path, is_served, is_internal] : served_paths_of(config)) {
    if (!is_served) continue;
    if (is_internal == admin_internal && is_admin_path(config.admin, path)) {
      report.error(key, "is one of the admin page's paths", "change it, or admin.handler_prefix");
    }
    if (!regex_matches(R"(^/[^\s?#]*$)", path)) {
      report.error(key, quote_if_short(path) + " is not a path",
                   "start it with / and leave out ? and #");
    } else if (const auto [first, is_new] = taken.emplace(std::pair{is_internal, path}, key);
               !is_new) {
      const bool is_set = report.is_set(key);
      report.error(is_set ? key : first->second, "is the same as " + (is_set ? first->second : key),
                   "give each endpoint its own path");
    }
  }
}

bool has_nats(const Config& config) { return config.effective_broker().type == EngineType::nats; }

void check_limiter_redis(const Config& config, Report& report) {
  const SharedCommandLimits& limiter = config.client.rate_limit.redis_user_command;
  if (!limiter.enabled || !limiter.redis.reuse_from_engine) return;
  if (config.engine.type == EngineType::redis) return;
  report.error("client.rate_limit.redis_user_command.redis.reuse_from_engine",
               "has no Redis to reuse",
               "set engine.type to redis, or give the limiter an address of its own");
}

/// Centrifugo starts with each of these, so they are warnings unless messages would be lost
/// without the client knowing.
void check_channels_on_nats(const Config& config, Report& report) {
  const bool raw = config.broker.nats.raw_mode.enabled;
  for (const auto& [key, options] : namespaces_of(config.channel)) {
    const SectionReport section{report, key};
    for (const auto& [name, is_set] : {std::pair{"history_size", options->history_size > 0},
                                       {"force_positioning", options->force_positioning},
                                       {"allow_positioning", options->allow_positioning},
                                       {"force_recovery", options->force_recovery},
                                       {"allow_recovery", options->allow_recovery}}) {
      if (!is_set) continue;
      section.warn(name, "cannot work, as a NATS broker keeps no history",
                   "remove it, or use Redis as the broker");
    }
    for (const auto& [name, is_set] :
         {std::pair{"join_leave", options->join_leave},
          {"allowed_delta_types", !options->allowed_delta_types.empty()}}) {
      if (!raw || !is_set) continue;
      section.warn(name, "cannot work, as NATS in raw mode carries only payloads",
                   "remove it, or turn broker.nats.raw_mode off");
    }
    if (raw && options->skip_sender) {
      section.error("skip_sender", "cannot work, as NATS in raw mode does not carry the sender",
                    "remove it, or turn broker.nats.raw_mode off");
    }
    if (raw && options->allow_tags_filter) {
      section.error("allow_tags_filter",
                    "would lose publications, as NATS in raw mode carries no tags to match",
                    "remove it, or turn broker.nats.raw_mode off");
    }
  }
}

void check_presence(const Config& config, Report& report) {
  const bool is_used = config.channel.without_namespace.presence ||
                       std::ranges::any_of(config.channel.namespaces, &ChannelOptions::presence);
  const Engine& store = config.effective_presence_manager();
  const std::string section = config.presence_manager.enabled ? "presence_manager" : "engine";
  if (store.type != EngineType::redis) {
    const bool is_cluster = has_nats(config) || config.effective_broker().type == EngineType::redis;
    if (!is_used || !is_cluster) return;
    report.warn(section + ".type",
                "keeps presence in memory, so each node of the cluster lists only its own clients",
                "enable presence_manager with type redis");
    return;
  }

  const Duration ttl = store.redis.presence_ttl;
  const Duration interval = config.client.presence_update_interval;
  if (ttl > interval) return;
  // Without such a namespace, only a subscription that overrides its options has presence.
  report.add({is_used ? Severity::error : Severity::warning, "", section + ".redis.presence_ttl",
              format_duration(ttl) + " ends before an entry is renewed",
              "set it above client.presence_update_interval, now " + format_duration(interval)});
}

void check_map_storage(const Config& config, Report& report) {
  if (!has_maps(config.channel)) return;
  const EngineType broker = config.effective_broker().type;
  const EngineType store = map_storage_of(config).type;
  if (store == EngineType::nats) {
    report.error("map_broker.type", "must be set, as a NATS broker cannot keep maps",
                 "set it to redis, or enable presence_manager with type redis");
  } else if (store == EngineType::memory && broker == EngineType::sqlite) {
    report.warn("map_broker.type", "keeps maps in memory, so a restart loses persistent ones too",
                "remove it to keep those in the SQLite file");
  } else if (store == EngineType::memory && broker != EngineType::memory) {
    report.warn("map_broker.type",
                "keeps maps in memory, so each node of the cluster has maps of its own",
                broker == EngineType::redis ? "remove it" : "set it to redis");
  }
}

void check_events_on_nats(const Config& config, Report& report) {
  const bool has_redis = config.effective_presence_manager().type == EngineType::redis;
  if (!config.events.enabled || has_redis) return;
  report.warn("events.enabled",
              "without Redis, user_online, user_offline, channel_occupied, channel_vacated and "
              "online_users hold for each node alone, not for the cluster",
              "give the nodes a Redis as their presence_manager");
}

void check_engines(Config& config, Report& report) {
  const SectionReport root{report};
  for (const auto& [key, redis] : redis_in_use(config)) validate(*redis, root.under(key));
  check_limiter_redis(config, report);
  check_presence(config, report);
  validate(config.engine, config.broker, config.presence_manager, root);
  validate(config.map_broker, root.under("map_broker"));
  check_map_storage(config, report);
  if (!has_nats(config)) return;
  validate(config.broker.nats, root.under("broker.nats"));
  check_channels_on_nats(config, report);
  check_events_on_nats(config, report);
}

void check_proxies(const Config& config, Report& report) {
  validate(config.proxies, SectionReport{report});
  for (const auto& [key, enabled, proxy] : proxy_references_of(config)) {
    if (proxy != nullptr) continue;
    report.error(key, "is not the name of a proxy", "add it to proxies, or write default");
  }
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    validate(*proxy, used, SectionReport{report, key});
  }
}

void check_shared_poll_secret(const Config& config, Report& report) {
  const bool is_used =
      config.channel.without_namespace.is_shared_poll() ||
      std::ranges::any_of(config.channel.namespaces, &ChannelOptions::is_shared_poll);
  if (!is_used || !config.shared_poll.hmac_secret_key.empty()) return;
  report.error("shared_poll.hmac_secret_key", "is needed, since a namespace is a shared poll",
               "set it to the secret with which your backend signs keys");
}

void warn_of_insecure_options(const Options& options, Report& report) {
  for (const Option& option : options) {
    const auto* is_on = std::get_if<bool*>(&option.member);
    if (is_on == nullptr || !**is_on) continue;
    if (option.key.find("insecure", option.key.rfind('.') + 1) == std::string::npos) continue;
    report.warn(option.key,
                option.risk.empty() ? "turns a safety check off" : std::string{option.risk},
                "remove it, unless that is meant");
  }
}

/// If any page that may connect is signed in as the browser's user, says why. Otherwise empty.
std::string cookie_login_of(const Config& config) {
  const auto is_cookie = [](const std::string& header) { return lower(header) == "cookie"; };
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    if (used && std::ranges::any_of(proxy->http_headers, is_cookie)) {
      return key + ".http_headers passes its cookies on";
    }
  }
  if (config.client.user_id_http_header.empty()) return "";
  return "client.user_id_http_header takes the user from the request";
}

void warn_of_open_origins(const Config& config, Report& report) {
  const std::string login = cookie_login_of(config);
  for (const std::string& pattern : config.client.allowed_origins) {
    if (!matches_any_site(pattern)) continue;
    report.warn("client.allowed_origins",
                '"' + pattern + "\" lets " +
                    (login.empty() ? "the pages of any site connect"
                                   : "any site connect as its visitor, since " + login),
                "list your own origins, like https://app.example.com or https://*.example.com");
  }
}

}  // namespace

void validate(Config config, Report& report) {
  const SectionReport root{report};
  validate(config.http_server, root.under("http_server"));
  validate(config.admin, root.under("admin"));
  validate_transports(config, root);
  validate(config.client, config.channel, root.under("client"));
  validate(config.channel, root.under("channel"));
  validate(config.rpc, root.under("rpc"));
  validate(config.events, root.under("events"));
  validate(config.consumers, root);

  check_paths(config, report);
  check_engines(config, report);
  check_proxies(config, report);
  check_shared_poll_secret(config, report);
}

void warn_of_risks(Config config, Report& report) {
  const Options options = options_in_effect(config);
  warn_of_insecure_options(options, report);
  warn_of_open_origins(config, report);
  check_secret_lengths(options, report);
}

}  // namespace gyre::config
