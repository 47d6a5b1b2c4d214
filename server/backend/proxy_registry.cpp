#include "server/backend/proxy_registry.hpp"

#include <algorithm>

#include "util/strings.hpp"

namespace gyre {
namespace {

using metrics::ProxyEvent;

std::string proxy_key(const std::string& name, const char* default_key) {
  return name == config::kDefaultProxy ? default_key : "proxies[" + name + "]";
}

}  // namespace

ProxyRegistry::ProxyRegistry(const config::ClientProxies& client, const config::Channel& channel,
                             const config::Rpc& rpc, const std::vector<config::Proxy>& named,
                             const HttpClients& clients, const ProxyRegistry* previous)
    : channel_defaults_{channel.proxy}, rpc_{rpc}, named_{named}, clients_{clients} {
  if (previous != nullptr) {
    by_key_ = previous->by_key_;
    real_names_ = previous->real_names_;
    emulated_names_ = previous->emulated_names_;
  }
  const auto& [connect, refresh] = client;
  connect_ = register_proxy(ProxyEvent::connect, connect.enabled, config::kDefaultProxy, connect,
                            "client.proxy.connect");
  refresh_ = register_proxy(ProxyEvent::refresh, refresh.enabled, config::kDefaultProxy, refresh,
                            "client.proxy.refresh");
  add(channel.without_namespace);
  for (const config::ChannelOptions& options : channel.namespaces) add(options);
  add(rpc.without_namespace);
  for (const config::RpcOptions& options : rpc.namespaces) add(options);
}

void ProxyRegistry::add(const config::ChannelOptions& options) {
  register_proxy(ProxyEvent::subscribe, options.subscribe_proxy_enabled,
                 options.subscribe_proxy_name, channel_defaults_.subscribe,
                 "channel.proxy.subscribe");
  register_proxy(ProxyEvent::sub_refresh, options.uses_sub_refresh_proxy(),
                 options.sub_refresh_proxy_name, channel_defaults_.sub_refresh,
                 "channel.proxy.sub_refresh");
  register_proxy(ProxyEvent::publish, options.publish_proxy_enabled, options.publish_proxy_name,
                 channel_defaults_.publish, "channel.proxy.publish");
  const config::MapOptions& map = options.map;
  register_proxy(ProxyEvent::map_publish, map.publish_proxy_enabled, map.publish_proxy_name,
                 channel_defaults_.map_publish, "channel.proxy.map_publish");
  register_proxy(ProxyEvent::map_remove, map.remove_proxy_enabled, map.remove_proxy_name,
                 channel_defaults_.map_remove, "channel.proxy.map_remove");
  register_proxy(ProxyEvent::shared_poll_refresh, options.is_shared_poll(),
                 options.shared_poll.proxy_name, channel_defaults_.shared_poll_refresh,
                 "channel.proxy.shared_poll_refresh");
}

void ProxyRegistry::add(const config::RpcOptions& options) {
  by_rpc_namespace_[options.name] = register_proxy(ProxyEvent::rpc, options.proxy_enabled,
                                                   options.proxy_name, rpc_.proxy, "rpc.proxy");
  serves_rpc_ |= options.proxy_enabled;
}

Proxy* ProxyRegistry::register_proxy(ProxyEvent event, bool enabled, const std::string& name,
                                     const config::Proxy& default_proxy, const char* default_key) {
  if (!enabled) return nullptr;
  const std::string key = proxy_key(name, default_key);
  std::shared_ptr<Proxy>& proxy = by_key_[key];
  if (!proxy) {
    const auto named = std::ranges::find(named_, name, &config::Proxy::name);
    const config::Proxy& settings = named != named_.end() ? *named : default_proxy;
    proxy = std::make_shared<Proxy>(key, name, settings, clients_);
    for (const std::string& header : settings.http_headers) real_names_.insert(lower(header));
    for (const std::string& header : settings.emulated_headers) {
      emulated_names_.insert(lower(header));
    }
  }
  proxy->register_metrics(event);
  return proxy.get();
}

Proxy* ProxyRegistry::find(bool enabled, const std::string& name, const char* default_key) const {
  return enabled ? by_key_.at(proxy_key(name, default_key)).get() : nullptr;
}

Proxy* ProxyRegistry::for_subscribe(const config::ChannelOptions& options) const {
  return find(options.subscribe_proxy_enabled, options.subscribe_proxy_name,
              "channel.proxy.subscribe");
}

Proxy* ProxyRegistry::for_sub_refresh(const config::ChannelOptions& options) const {
  return find(options.uses_sub_refresh_proxy(), options.sub_refresh_proxy_name,
              "channel.proxy.sub_refresh");
}

Proxy* ProxyRegistry::for_publish(const config::ChannelOptions& options) const {
  return find(options.publish_proxy_enabled, options.publish_proxy_name, "channel.proxy.publish");
}

Proxy* ProxyRegistry::for_map_change(const config::ChannelOptions& options, bool is_removal) const {
  const config::MapOptions& map = options.map;
  return is_removal
             ? find(map.remove_proxy_enabled, map.remove_proxy_name, "channel.proxy.map_remove")
             : find(map.publish_proxy_enabled, map.publish_proxy_name, "channel.proxy.map_publish");
}

Proxy* ProxyRegistry::for_shared_poll(const config::ChannelOptions& options) const {
  return find(options.is_shared_poll(), options.shared_poll.proxy_name,
              "channel.proxy.shared_poll_refresh");
}

Expected<Proxy*, PermissionError> ProxyRegistry::for_rpc(std::string_view method) const {
  if (!serves_rpc_)
    return PermissionError{proto::errors::method_not_found, "no RPC proxy is enabled"};
  const std::size_t end = method.find(rpc_.namespace_boundary);
  const auto found = by_rpc_namespace_.find(method.substr(0, end == method.npos ? 0 : end));
  if (found == by_rpc_namespace_.end()) {
    return PermissionError{proto::errors::method_not_found,
                           "its namespace is not in rpc.namespaces"};
  }
  if (found->second == nullptr) {
    return PermissionError{proto::errors::not_available, "its RPC namespace lacks proxy_enabled"};
  }
  return found->second;
}

HttpClient::Headers ProxyRegistry::emulated_headers(const proto::StringMap& offered) const {
  HttpClient::Headers kept;
  for (const auto& [name, value] : offered) {
    if (emulated_names_.contains(lower(name))) kept.emplace_back(name, value);
  }
  return kept;
}

}  // namespace gyre
