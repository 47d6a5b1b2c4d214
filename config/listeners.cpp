#include "config/listeners.hpp"

#include <map>
#include <utility>

#include "config/admin.hpp"
#include "config/schema/text.hpp"
#include "util/networks.hpp"

namespace gyre::config {
namespace {

constexpr const char* kReadyPath = "/ready";

void check_address(const std::string& prefix, const std::string& address, Report& report) {
  if (!regex_matches(R"([\s/]|^[^:]*:\d*$|\]:)", address)) return;
  report.error(prefix + "address", "is more than an address",
               "write it like 127.0.0.1 or ::1; the port goes in " + prefix + "port");
}

void check_listener_tls(const Tls& tls, const std::string& prefix, Report& report) {
  if (!tls.enabled) return;
  const char* forms = "give PEM text, that text in base64, or the path of a file";
  if (tls.cert_pem.empty()) report.error(prefix + "cert_pem", "is needed for TLS", forms);
  if (tls.key_pem.empty()) report.error(prefix + "key_pem", "is needed for TLS", forms);
  if (!tls.server_ca_pem.empty() && tls.client_ca_pem.empty()) {
    report.error(prefix + "server_ca_pem",
                 "has no effect on a listener, so clients would need no certificate",
                 "rename it to client_ca_pem to demand one, or remove it");
  }
  for (const auto& [name, is_set] : {std::pair{"server_ca_pem", !tls.server_ca_pem.empty()},
                                     {"server_name", !tls.server_name.empty()},
                                     {"insecure_skip_verify", tls.insecure_skip_verify}}) {
    if (is_set) report.warn(prefix + name, "has no effect on a listener", "remove it");
  }
}

void check_trust(const HttpServer& server, Report& report) {
  for (const std::string& network : server.trusted_networks) {
    if (is_network(network)) continue;
    report.error("http_server.trusted_networks", shown(network) + " is not a network",
                 "write one per item, like 203.0.113.7, 203.0.113.0/24, 2001:db8::/32 or private");
  }
  for (const std::string& host : server.allowed_hosts) {
    if (regex_matches(R"(^[-\w.]+$)", host)) continue;
    report.error("http_server.allowed_hosts", shown(host) + " is not a host name",
                 "write one per item, like gyre.example.com, with no scheme, port or wildcard");
  }
}

void check_http_server(const HttpServer& server, Report& report) {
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
    if (!regex_matches(R"(^/[^\s?#]*$)", path)) {
      report.error(key, shown(path) + " is not a path", "start it with / and leave out ? and #");
    } else if (const auto [first, fresh] = taken.emplace(std::pair{internal, path}, key); !fresh) {
      const bool own = report.is_set(key);
      report.error(own ? key : first->second, "is the same as " + (own ? first->second : key),
                   "give each endpoint its own path");
    }
  }
}

}  // namespace

void check_listeners(const Config& config, Report& report) {
  check_http_server(config.http_server, report);
  check_trust(config.http_server, report);
  check_paths(config, report);
}

}  // namespace gyre::config
