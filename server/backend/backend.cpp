#include "server/backend/backend.hpp"

#include <algorithm>
#include <utility>

#include "util/strings.hpp"

namespace gyre {
namespace {

using metrics::Event;

std::string proxy_key(const std::string& name, const char* fallback_key) {
  return name == config::kDefaultProxy ? fallback_key : "proxies[" + name + "]";
}

}  // namespace

Backend::Backend(const config::Config& config, const HttpClients& clients,
                 const Backend* predecessor)
    : config_{config}, clients_{clients} {
  if (predecessor != nullptr) {
    in_use_ = predecessor->in_use_;
    real_names_ = predecessor->real_names_;
    emulated_names_ = predecessor->emulated_names_;
  }
  const auto& [connect, refresh] = config.client.proxy;
  connect_ =
      use(Event::connect, connect.enabled, config::kDefaultProxy, connect, "client.proxy.connect");
  refresh_ =
      use(Event::refresh, refresh.enabled, config::kDefaultProxy, refresh, "client.proxy.refresh");
  add(config.channel.without_namespace);
  for (const config::ChannelOptions& options : config.channel.namespaces) add(options);
  add(config.rpc.without_namespace);
  for (const config::RpcOptions& options : config.rpc.namespaces) add(options);
}

void Backend::add(const config::ChannelOptions& options) {
  const config::ChannelProxies& defaults = config_.channel.proxy;
  use(Event::subscribe, options.subscribe_proxy_enabled, options.subscribe_proxy_name,
      defaults.subscribe, "channel.proxy.subscribe");
  use(Event::sub_refresh, options.sub_refresh_proxy_enabled, options.sub_refresh_proxy_name,
      defaults.sub_refresh, "channel.proxy.sub_refresh");
  use(Event::publish, options.publish_proxy_enabled, options.publish_proxy_name, defaults.publish,
      "channel.proxy.publish");
}

void Backend::add(const config::RpcOptions& options) {
  by_rpc_namespace_[options.name] =
      use(Event::rpc, options.proxy_enabled, options.proxy_name, config_.rpc.proxy, "rpc.proxy");
  serves_rpc_ |= options.proxy_enabled;
}

Proxy* Backend::use(Event event, bool enabled, const std::string& name,
                    const config::Proxy& fallback, const char* fallback_key) {
  if (!enabled) return nullptr;
  const std::string key = proxy_key(name, fallback_key);
  std::shared_ptr<OwnedProxy>& owned = in_use_[key];
  if (!owned) {
    const auto named = std::ranges::find(config_.proxies, name, &config::Proxy::name);
    const config::Proxy& settings = named != config_.proxies.end() ? *named : fallback;
    owned = std::make_shared<OwnedProxy>(key, name, settings, clients_);
    for (const std::string& header : settings.http_headers) real_names_.insert(lower(header));
    for (const std::string& header : settings.emulated_headers) {
      emulated_names_.insert(lower(header));
    }
  }
  owned->proxy.show_metrics(event);
  return &owned->proxy;
}

Proxy* Backend::find(bool enabled, const std::string& name, const char* fallback_key) const {
  return enabled ? &in_use_.at(proxy_key(name, fallback_key))->proxy : nullptr;
}

Proxy* Backend::for_subscribe(const config::ChannelOptions& options) const {
  return find(options.subscribe_proxy_enabled, options.subscribe_proxy_name,
              "channel.proxy.subscribe");
}

Proxy* Backend::for_sub_refresh(const config::ChannelOptions& options) const {
  return find(options.sub_refresh_proxy_enabled, options.sub_refresh_proxy_name,
              "channel.proxy.sub_refresh");
}

Proxy* Backend::for_publish(const config::ChannelOptions& options) const {
  return find(options.publish_proxy_enabled, options.publish_proxy_name, "channel.proxy.publish");
}

Expected<Proxy*, Refusal> Backend::for_rpc(std::string_view method) const {
  if (!serves_rpc_) return Refusal{proto::errors::method_not_found, "no RPC proxy is enabled"};
  const std::size_t end = method.find(config_.rpc.namespace_boundary);
  const auto found = by_rpc_namespace_.find(method.substr(0, end == method.npos ? 0 : end));
  if (found == by_rpc_namespace_.end()) {
    return Refusal{proto::errors::method_not_found, "its namespace is not in rpc.namespaces"};
  }
  if (found->second == nullptr) {
    return Refusal{proto::errors::not_available, "its RPC namespace lacks proxy_enabled"};
  }
  return found->second;
}

HttpClient::Headers Backend::emulated_headers(const proto::StringMap& offered) const {
  HttpClient::Headers kept;
  for (const auto& [name, value] : offered) {
    if (emulated_names_.contains(lower(name))) kept.emplace_back(name, value);
  }
  return kept;
}

}  // namespace gyre
