#include "config/proxies.hpp"

#include <algorithm>

#include "config/pem.hpp"
#include "config/schema/options.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

/// A namespace's choice of proxy for one event.
struct Route {
  std::string key;  // Of the name.
  std::string name;
  bool enabled;
  const Proxy* own;  // What `default` stands for.
};

std::vector<Route> routes_of(const Config& config) {
  std::vector<Route> all;
  const auto add_channel = [&](const std::string& key, const ChannelOptions& in) {
    const ChannelProxies& own = config.channel.proxy;
    all.push_back({key + ".subscribe_proxy_name", in.subscribe_proxy_name,
                   in.subscribe_proxy_enabled, &own.subscribe});
    all.push_back({key + ".publish_proxy_name", in.publish_proxy_name, in.publish_proxy_enabled,
                   &own.publish});
    all.push_back({key + ".sub_refresh_proxy_name", in.sub_refresh_proxy_name,
                   in.sub_refresh_proxy_enabled, &own.sub_refresh});
  };
  const auto add_rpc = [&](const std::string& key, const RpcOptions& in) {
    all.push_back({key + ".proxy_name", in.proxy_name, in.proxy_enabled, &config.rpc.proxy});
  };
  add_channel(std::string{kWithoutNamespaceKey}, config.channel.without_namespace);
  for (const ChannelOptions& options : config.channel.namespaces) {
    add_channel(item_key(kNamespacesKey, options.name), options);
  }
  add_rpc("rpc.without_namespace", config.rpc.without_namespace);
  for (const RpcOptions& options : config.rpc.namespaces) {
    add_rpc(item_key(kRpcNamespacesKey, options.name), options);
  }
  return all;
}

/// Null if the name is of no proxy.
const Proxy* chosen(const Config& config, const Route& route) {
  if (route.name == kDefaultProxy) return route.own;
  const auto found = std::ranges::find(config.proxies, route.name, &Proxy::name);
  return found == config.proxies.end() ? nullptr : &*found;
}

template <class ProxyType, class ConfigType>
std::vector<ProxyEntry<ProxyType>> entries_of(ConfigType& config) {
  auto& client = config.client.proxy;
  std::vector<ProxyEntry<ProxyType>> all{
      {"client.proxy.connect", &client.connect, client.connect.enabled},
      {"client.proxy.refresh", &client.refresh, client.refresh.enabled},
      {"channel.proxy.subscribe", &config.channel.proxy.subscribe},
      {"channel.proxy.publish", &config.channel.proxy.publish},
      {"channel.proxy.sub_refresh", &config.channel.proxy.sub_refresh},
      {"rpc.proxy", &config.rpc.proxy},
  };
  for (auto& proxy : config.proxies) all.push_back({item_key(kProxiesKey, proxy.name), &proxy});
  for (const Route& route : routes_of(config)) {
    const Proxy* proxy = chosen(config, route);
    for (auto& entry : all) entry.used = entry.used || (route.enabled && entry.proxy == proxy);
  }
  return all;
}

/// An endpoint may hold a password, and is never shown.
void check_endpoint(const ProxyEntry<const Proxy>& entry, Report& report) {
  const std::string key = entry.key + ".endpoint";
  const std::string& endpoint = entry.proxy->endpoint;
  const char* remedy = "give a URL that starts with http:// or https://";
  if (endpoint.empty()) {
    if (entry.used || entry.key.starts_with(kProxiesKey)) report.error(key, "is missing", remedy);
  } else if (entry.used && !regex_matches("^https?://", endpoint)) {
    report.error(key, "asks for a gRPC proxy, which Gyre does not have", remedy);
  }
}

void check_header_name(const std::string& key, const std::string& name, Report& report) {
  if (!is_header_name(name)) {
    // What follows a colon is the header's value, and may be a secret.
    report.error(key, shown(name.substr(0, name.find(':'))) + " is not written as a header's name",
                 "write each name alone, like X-Request-Id");
  } else if (regex_matches("(?i)^(host|connection|content-length|transfer-encoding)$", name)) {
    report.error(key, name + " belongs to the call itself, and cannot be set", "remove it");
  }
}

void check_headers(const Proxy& proxy, const std::string& key, Report& report) {
  for (const std::string& name : proxy.http_headers) {
    check_header_name(key + ".http_headers", name, report);
  }
  for (const std::string& name : proxy.emulated_headers) {
    check_header_name(key + ".emulated_headers", name, report);
  }
  const std::string static_key = key + ".http.static_headers";
  for (const auto& [name, value] : proxy.http.static_headers) {
    check_header_name(static_key, name, report);
    if (regex_matches(R"([\x00-\x08\x0a-\x1f\x7f])", value)) {
      report.error(static_key, "the value of " + name + " holds a control character",
                   "look for a line break at its end");
    }
  }
}

void check_transform(const StatusTransform& transform, const std::string& key, Report& report) {
  const auto& [status_code, to_error, to_disconnect] = transform;
  if (status_code == 0) report.error(key + ".status_code", "is missing", "give the HTTP status");
  if ((to_error.code == 0) == (to_disconnect.code == 0)) {
    report.error(key, to_error.code == 0 ? "has no answer" : "has two answers",
                 "set either to_error.code or to_disconnect.code");
  } else if (to_disconnect.code != 0 && to_disconnect.code < 3000) {
    report.error(key + ".to_disconnect.code", "is not a disconnect's code",
                 "it takes 3000 to 4999");
  }
  for (const auto& [name, text] : {std::pair{".to_error.message", &to_error.message},
                                   {".to_disconnect.reason", &to_disconnect.reason}}) {
    if (regex_matches("^[[:ascii:]]{0,123}$", *text)) continue;
    report.error(key + name, "is too long or not ASCII", "write at most 123 ASCII characters");
  }
}

}  // namespace

std::vector<ProxyEntry<Proxy>> proxies_of(Config& config) { return entries_of<Proxy>(config); }

std::vector<ProxyEntry<const Proxy>> proxies_of(const Config& config) {
  return entries_of<const Proxy>(config);
}

void check_proxies(const Config& config, Report& report) {
  if (std::ranges::count(config.proxies, kDefaultProxy, &Proxy::name) > 0) {
    report.error(item_key(kProxiesKey, kDefaultProxy) + ".name", "stands for an event's own proxy",
                 "choose another name");
  }
  if (config.rpc.namespace_boundary.empty()) {
    report.error("rpc.namespace_boundary", "is empty", "give it at least one character");
  }
  for (const Route& route : routes_of(config)) {
    if (chosen(config, route) != nullptr) continue;
    report.error(route.key, "is not the name of a proxy", "add it to proxies, or write default");
  }
  for (const auto& entry : proxies_of(config)) {
    check_endpoint(entry, report);
    std::size_t index = 0;
    for (const StatusTransform& transform : entry.proxy->http.status_to_code_transforms) {
      check_transform(
          transform,
          item_key(entry.key + ".http.status_to_code_transforms", std::to_string(index++)), report);
    }
    if (!entry.used) continue;
    check_headers(*entry.proxy, entry.key, report);
    check_backend_tls(entry.proxy->http.tls, entry.proxy->endpoint, entry.key + ".http.tls.",
                      report);
  }
}

}  // namespace gyre::config
