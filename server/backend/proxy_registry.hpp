#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/sections/channel.hpp"
#include "config/sections/client.hpp"
#include "config/sections/rpc.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/backend/proxy.hpp"

namespace gyre {

/// Finds the proxy, if any, that is configured for an event. A proxy that serves several namespaces
/// or events exists once, so they share its limits and its queue.
///
/// Threads: any. Ownership: borrows the configuration, which is valid, and the clients.
class ProxyRegistry {
 public:
  /// Takes over every proxy of the `previous` registry. So no proxy is destroyed while the node
  /// runs, and the channel options of an earlier configuration still find theirs.
  ProxyRegistry(const config::ClientProxies& client, const config::Channel& channel,
                const config::Rpc& rpc, const std::vector<config::Proxy>& named,
                const HttpClients& clients, const ProxyRegistry* previous = nullptr);

  /// Whether the proxy with this configuration key is in use.
  bool uses(const std::string& key) const { return by_key_.contains(key); }

  // Each returns null if no proxy is enabled for the event.
  Proxy* for_connect() const { return connect_; }
  Proxy* for_refresh() const { return refresh_; }
  Proxy* for_subscribe(const config::ChannelOptions& options) const;
  Proxy* for_sub_refresh(const config::ChannelOptions& options) const;
  Proxy* for_publish(const config::ChannelOptions& options) const;
  Proxy* for_map_change(const config::ChannelOptions& options, bool is_removal) const;
  Proxy* for_shared_poll(const config::ChannelOptions& options) const;

  bool serves_rpc() const { return serves_rpc_; }
  /// Fails with 104 (method not found) or 108 (not available) if the method's namespace has no
  /// proxy. Never returns null.
  Expected<Proxy*, PermissionError> for_rpc(std::string_view method) const;

  /// The request headers that some proxy passes on, in lower case.
  const std::set<std::string>& real_header_names() const { return real_names_; }
  /// The entries of a connect command's `headers` that some proxy passes on.
  HttpClient::Headers emulated_headers(const proto::StringMap& offered) const;

 private:
  void add(const config::ChannelOptions& options);
  void add(const config::RpcOptions& options);
  Proxy* register_proxy(metrics::ProxyEvent event, bool enabled, const std::string& name,
                        const config::Proxy& default_proxy, const char* default_key);
  Proxy* find(bool enabled, const std::string& name, const char* default_key) const;

  const config::ChannelProxies& channel_defaults_;
  const config::Rpc& rpc_;
  const std::vector<config::Proxy>& named_;
  const HttpClients& clients_;
  std::map<std::string, std::shared_ptr<Proxy>> by_key_;
  std::set<std::string> real_names_;
  std::set<std::string> emulated_names_;

  Proxy* connect_ = nullptr;
  Proxy* refresh_ = nullptr;
  std::unordered_map<std::string_view, Proxy*> by_rpc_namespace_;
  bool serves_rpc_ = false;
};

}  // namespace gyre
