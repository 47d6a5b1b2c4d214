#include "config/validate.hpp"

#include <set>
#include <utility>

#include "config/admin.hpp"
#include "config/engines.hpp"
#include "config/events.hpp"
#include "config/glob.hpp"
#include "config/options.hpp"
#include "config/proxies.hpp"
#include "config/rate_limits.hpp"
#include "config/text.hpp"

namespace gyre::config {
namespace {

constexpr Duration kZero{};
constexpr const char* kReadyPath = "/ready";

void check_whole_seconds(const std::string& key, Duration value, Report& report) {
  if (value % std::chrono::seconds{1} == kZero) return;
  report.error(key, format_duration(value) + " is not a whole number of seconds",
               "write it like \"300s\"");
}

/// The rules for one set of channel options, whose keys start with `prefix`.
class ChannelCheck {
 public:
  ChannelCheck(const Channel& channel, const ChannelOptions& options, std::string prefix,
               Report& report)
      : channel_{channel}, options_{options}, prefix_{std::move(prefix)}, report_{report} {}

  void run() {
    check_history();
    check_recovery();
    check_patterns();
    check_medium();
    check_batching();
    check_slow_consumer();
  }

 private:
  void check_history() {
    const bool sized = options_.history_size > 0;
    const bool timed = options_.history_ttl > kZero;
    if (sized && !timed) fail("history_ttl", "is needed with history_size", "set both or neither");
    if (timed && !sized) fail("history_size", "is needed with history_ttl", "set both or neither");
    check_whole_seconds(prefix_ + "history_ttl", options_.history_ttl, report_);
    check_whole_seconds(prefix_ + "history_meta_ttl", options_.history_meta_ttl, report_);
    if (const Duration meta_ttl = channel_.meta_ttl_of(options_); options_.history_ttl > meta_ttl) {
      fail("history_ttl",
           format_duration(options_.history_ttl) + " outlasts the stream's offset and epoch",
           "lower it, or raise history_meta_ttl, now " + format_duration(meta_ttl));
    }
  }

  void check_recovery() {
    if (options_.force_recovery && options_.history_size == 0 && options_.history_ttl == kZero) {
      fail("force_recovery", "has no history to recover from", "set history_size and history_ttl");
    }
    if (options_.auto_cache_recover &&
        !(options_.force_recovery && options_.force_recovery_mode == RecoveryMode::cache)) {
      fail("auto_cache_recover", "works only with forced recovery in cache mode",
           "set force_recovery, and force_recovery_mode to cache");
    }
  }

  void check_patterns() {
    if (std::string cause; !Regex::compile(options_.channel_regex, cause)) {
      fail("channel_regex", "does not compile (" + cause + ")", "write it in RE2's syntax");
    }
    for (const std::string& type : options_.allowed_delta_types) {
      if (type == "fossil") continue;
      fail("allowed_delta_types", shown(type) + " is not a delta type", "there is only fossil");
    }
  }

  void check_medium() {
    if (!options_.has_medium_queue() &&
        options_.medium_queue_max_size != ChannelOptions{}.medium_queue_max_size) {
      fail("medium_queue_max_size", "limits a queue that is off", "set medium_queue, or remove it");
    }
    if (options_.broadcast_delay == kZero) return;
    rule_out("broadcast_delay", "skips publications",
             {{"force_positioning", options_.force_positioning},
              {"allow_positioning", options_.allow_positioning},
              {"force_recovery", options_.force_recovery},
              {"allow_recovery", options_.allow_recovery}});
  }

  void check_slow_consumer() {
    if (options_.slow_consumer != SlowConsumer::latest) return;
    rule_out("slow_consumer", "skips publications",
             {{"force_positioning", options_.force_positioning},
              {"allow_positioning", options_.allow_positioning},
              {"force_recovery", options_.force_recovery},
              {"allow_recovery", options_.allow_recovery},
              {"allowed_delta_types", !options_.allowed_delta_types.empty()},
              {"delta_publish", options_.delta_publish}});
  }

  void check_batching() {
    if (!options_.batch_flush_latest) return;
    rule_out("batch_flush_latest", "skips the publications that deltas build on",
             {{"allowed_delta_types", !options_.allowed_delta_types.empty()},
              {"delta_publish", options_.delta_publish}});
    if (options_.batch_max_delay == kZero && options_.batch_max_size != 1) {
      fail("batch_flush_latest",
           options_.batch_max_size == 0
               ? "has no batch to flush"
               : "holds one publication at a time, so batch_max_size is never reached",
           "set batch_max_delay");
    }
  }

  void rule_out(const char* name, const std::string& because,
                std::initializer_list<std::pair<const char*, bool>> others) {
    std::vector<std::string> set;
    for (const auto& [other, is_set] : others) {
      if (is_set) set.emplace_back(other);
    }
    if (set.empty()) return;
    fail(name, because + ", so it cannot be combined with " + join(set, " or "),
         "remove one or the other");
  }

  void fail(const char* name, std::string problem, std::string remedy) {
    report_.error(prefix_ + name, std::move(problem), std::move(remedy));
  }

  const Channel& channel_;
  const ChannelOptions& options_;
  std::string prefix_;
  Report& report_;
};

void check_channels(const Channel& channel, Report& report) {
  check_whole_seconds("channel.history_meta_ttl", channel.history_meta_ttl, report);
  for (const auto& [key, mark] : {std::pair{"channel.private_prefix", &channel.private_prefix},
                                  {"channel.namespace_boundary", &channel.namespace_boundary},
                                  {"channel.user_boundary", &channel.user_boundary},
                                  {"channel.user_separator", &channel.user_separator}}) {
    if (mark->empty()) report.error(key, "is empty", "give it at least one character");
  }
  ChannelCheck{channel, channel.without_namespace, std::string{kWithoutNamespaceKey} + '.', report}
      .run();

  for (const ChannelOptions& options : channel.namespaces) {
    ChannelCheck{channel, options, item_key(kNamespacesKey, options.name) + '.', report}.run();
  }
}

template <class Item>
void check_names(const std::vector<Item>& list, std::string_view list_key, const std::string& noun,
                 Report& report) {
  std::set<std::string_view> names;
  for (const Item& item : list) {
    const std::string key = item_key(list_key, item.name) + ".name";
    if (!matches(R"(^[-\w.]{2,}$)", item.name)) {
      report.error(key, item.name.empty() ? "is missing" : "is not a valid name",
                   "use two or more ASCII letters, digits, hyphens, underscores or dots");
    } else if (!names.insert(item.name).second) {
      report.error(key, "is taken by an earlier " + noun, "rename or remove one");
    }
  }
}

void check_personal_channel(const Config& config, Report& report) {
  const std::string prefix = "client.subscribe_to_user_personal_channel.";
  const PersonalChannel& personal = config.client.subscribe_to_user_personal_channel;
  const std::string& name = personal.personal_channel_namespace;
  const ChannelOptions* options = &config.channel.without_namespace;
  std::string options_key{kWithoutNamespaceKey};
  if (personal.enabled && !name.empty()) {
    options = nullptr;
    options_key = item_key(kNamespacesKey, name);
    for (const ChannelOptions& candidate : config.channel.namespaces) {
      if (candidate.name == name) options = &candidate;
    }
  }
  if (options == nullptr) {
    report.error(prefix + "personal_channel_namespace", shown(name) + " is not a namespace",
                 "add it to channel.namespaces");
  } else if (personal.single_connection && !options->presence) {
    report.error(prefix + "single_connection", "finds a user's connections through presence",
                 "set " + options_key + ".presence");
  }
}

void check_origins(const std::vector<std::string>& patterns, Report& report) {
  const std::string key = "client.allowed_origins";
  for (const std::string& pattern : patterns) {
    const std::string quoted = '"' + pattern + '"';
    if (std::string cause; !Glob::compile(pattern, cause)) {
      report.error(key, (quoted + " is not a pattern: ").append(cause),
                   "escape it with a backslash");
    } else if (matches(R"([A-Z\s"]|/$|^[^{]*,|^[\w.-]+[.:][\w.:-]+$)", pattern)) {
      report.warn(key, quoted + " matches no origin that a browser sends",
                  "write one per item, in lower case, like https://example.com:8443");
    }
  }
}

/// What the two kinds of transform differ in.
void check_target(const ToDisconnect& to, const std::string& prefix, Report& report) {
  if (to.code == 0) report.error(prefix + "code", "is missing", "give the disconnect's code");
  if (!matches(R"(^[[:ascii:]]{1,123}$)", to.reason)) {
    report.error(prefix + "reason", to.reason.empty() ? "is missing" : "does not fit a close frame",
                 "write 1 to 123 ASCII characters");
  }
}

void check_target(const ToHttpResponse& to, const std::string& prefix, Report& report) {
  if (to.status_code == 0)
    report.error(prefix + "status_code", "is missing", "give the HTTP status");
}

template <class To>
void check_transforms(const CodeTransforms<To>& section, const std::string& key, Report& report) {
  std::set<std::int64_t> codes;
  std::size_t index = 0;
  for (const auto& [code, to] : section.transforms) {
    const std::string item = item_key(key + ".transforms", std::to_string(index++));
    if (code == 0) {
      report.error(item + ".code", "is missing", "give the code that the item is for");
    } else if (!codes.insert(code).second) {
      report.error(item + ".code", "is taken by an earlier item", "keep one");
    }
    check_target(to, item + ".to.", report);
  }
}

void check_client(const Client& client, Report& report) {
  check_origins(client.allowed_origins, report);
  check_transforms(client.connect_code_to_unidirectional_disconnect,
                   "client.connect_code_to_unidirectional_disconnect", report);
  if (client.pong_timeout >= client.ping_interval) {
    const std::string ping = format_duration(client.ping_interval);
    const std::string pong = format_duration(client.pong_timeout);
    if (report.is_set("client.pong_timeout")) {
      report.error("client.pong_timeout", pong + " does not end before the next ping",
                   "set it below client.ping_interval, now " + ping);
    } else {
      report.error("client.ping_interval", ping + " is not above client.pong_timeout, now " + pong,
                   "raise it, or set client.pong_timeout below it");
    }
  }
  if (client.write_with_timer && client.write_delay == kZero) {
    report.error("client.write_with_timer", "has no delay to time",
                 "set client.write_delay, or remove it");
  }
  if (!client.user_id_http_header.empty() && !is_header_name(client.user_id_http_header)) {
    report.error("client.user_id_http_header", "is not a header's name", "write it like X-User-Id");
  }
}

void check_address(const std::string& prefix, const std::string& address, Report& report) {
  if (!matches(R"([\s/]|^[^:]*:\d*$|\]:)", address)) return;
  report.error(prefix + "address", "is more than an address",
               "write it like 127.0.0.1 or ::1; the port goes in " + prefix + "port");
}

void check_listener_tls(const Tls& tls, const std::string& prefix, Report& report) {
  if (!tls.enabled) return;
  const char* forms = "give PEM text, that text in base64, or the path of a file";
  if (tls.cert_pem.empty()) report.error(prefix + "cert_pem", "is needed for TLS", forms);
  if (tls.key_pem.empty()) report.error(prefix + "key_pem", "is needed for TLS", forms);
  if (!tls.server_ca_pem.empty()) {
    report.warn(prefix + "server_ca_pem", "has no effect on a listener",
                "to check clients' certificates, set client_ca_pem");
  }
  for (const auto& [name, is_set] : {std::pair{"server_name", !tls.server_name.empty()},
                                     {"insecure_skip_verify", tls.insecure_skip_verify}}) {
    if (is_set) report.warn(prefix + name, "has no effect on a listener", "remove it");
  }
}

void check_listeners(const HttpServer& server, Report& report) {
  check_address("http_server.", server.address, report);
  check_address("http_server.internal_", server.internal_address, report);
  check_listener_tls(server.tls, "http_server.tls.", report);
  check_listener_tls(server.internal_tls, "http_server.internal_tls.", report);
  if (server.has_internal_listener()) return;
  const char* problem = "is for an internal listener, and there is none";
  const char* remedy = "set http_server.internal_port, or remove it";
  if (server.internal_tls.enabled)
    report.error("http_server.internal_tls.enabled", problem, remedy);
  if (server.tls.enabled && server.tls_external)
    report.warn("http_server.tls_external", problem, remedy);
}

struct ServedPath {
  std::string key;  // Of its path.
  std::string path;
  bool on;
  bool internal;  // On a listener other than the clients'.
};

std::vector<ServedPath> endpoints_of(const Config& config) {
  const auto endpoint = [](const std::string& name, const auto& section, bool on,
                           bool internal = false) {
    return ServedPath{name + ".handler_prefix", section.handler_prefix, on, internal};
  };
  const bool apart = config.http_server.has_internal_listener();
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
               apart && !config.http_api.external),
      endpoint("health", config.health, config.health.enabled, apart),
      endpoint("prometheus", config.prometheus, config.prometheus.enabled, apart),
      {"admin.handler_prefix",
       config.admin.handler_prefix.empty() ? "/" : config.admin.handler_prefix,
       config.admin.enabled, apart && !config.admin.external},
  };
}

void check_paths(const Config& config, Report& report) {
  std::map<std::pair<bool, std::string>, std::string> taken;
  if (config.health.enabled && config.health.handler_prefix == kReadyPath) {
    report.warn("health.handler_prefix", "takes the place of the readiness check",
                "give it another path to have both");
  } else if (config.health.enabled) {
    taken[{config.http_server.has_internal_listener(), kReadyPath}] = "the readiness check's path";
  }
  const bool admin_internal = config.http_server.has_internal_listener() && !config.admin.external;
  for (const auto& [key, path, on, internal] : endpoints_of(config)) {
    if (!on) continue;
    if (internal == admin_internal) check_admin_leaves_path(config.admin, path, key, report);
    if (!matches(R"(^/[^\s?#]*$)", path)) {
      report.error(key, shown(path) + " is not a path", "start it with / and leave out ? and #");
    } else if (const auto [first, fresh] = taken.emplace(std::pair{internal, path}, key); !fresh) {
      const bool own = report.is_set(key);
      report.error(own ? key : first->second, "is the same as " + (own ? first->second : key),
                   "give each endpoint its own path");
    }
  }
}

}  // namespace

void validate(const Config& config, Report& report) {
  check_listeners(config.http_server, report);
  check_paths(config, report);
  check_admin(config.admin, report);
  check_transforms(config.uni_sse.connect_code_to_http_response,
                   "uni_sse.connect_code_to_http_response", report);
  check_transforms(config.uni_http_stream.connect_code_to_http_response,
                   "uni_http_stream.connect_code_to_http_response", report);
  check_client(config.client, report);
  check_personal_channel(config, report);
  check_names(config.channel.namespaces, kNamespacesKey, "namespace", report);
  check_names(config.rpc.namespaces, kRpcNamespacesKey, "namespace", report);
  check_names(config.proxies, kProxiesKey, "proxy", report);
  check_channels(config.channel, report);
  check_engines(config, report);
  check_proxies(config, report);
  check_events(config, report);
  check_rate_limits(config, report);
}

}  // namespace gyre::config
