#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/backend/proxy.hpp"

namespace gyre {

/// Knows which proxy, if any, is to be asked about what. One that serves several namespaces or
/// events has one line for all of them.
///
/// Threads: any. Ownership: borrows the configuration, which is valid, and the clients.
class Backend {
 public:
  /// It keeps every proxy of the `predecessor`, so none is destroyed while the node runs, and
  /// channel options of an earlier configuration still find theirs.
  Backend(const config::Config& config, const HttpClients& clients,
          const Backend* predecessor = nullptr);

  /// Whether it has the proxy with this key in the configuration.
  bool uses(const std::string& key) const { return in_use_.contains(key); }

  // Null: nobody is asked.
  Proxy* for_connect() const { return connect_; }
  Proxy* for_refresh() const { return refresh_; }
  Proxy* for_subscribe(const config::ChannelOptions& options) const;
  Proxy* for_sub_refresh(const config::ChannelOptions& options) const;
  Proxy* for_publish(const config::ChannelOptions& options) const;

  bool serves_rpc() const { return serves_rpc_; }
  /// Error 104 or 108 if the method's namespace has none. Never null.
  Expected<Proxy*, Refusal> for_rpc(std::string_view method) const;

  /// The request headers that some proxy passes on, in lower case.
  const std::set<std::string>& real_header_names() const { return real_names_; }
  /// Those of a connect command's `headers` that some proxy passes on.
  HttpClient::Headers emulated_headers(const proto::StringMap& offered) const;

 private:
  /// Outlives the configuration that it came from.
  struct OwnedProxy {
    OwnedProxy(const std::string& key, const std::string& name, config::Proxy definition,
               const HttpClients& clients)
        : settings{std::move(definition)}, proxy{key, name, settings, clients} {}

    const config::Proxy settings;
    Proxy proxy;
  };

  void add(const config::ChannelOptions& options);
  void add(const config::RpcOptions& options);
  Proxy* use(metrics::Event event, bool enabled, const std::string& name,
             const config::Proxy& fallback, const char* fallback_key);
  Proxy* find(bool enabled, const std::string& name, const char* fallback_key) const;

  const config::Config& config_;
  const HttpClients& clients_;
  std::map<std::string, std::shared_ptr<OwnedProxy>> in_use_;  // By key.
  std::set<std::string> real_names_;
  std::set<std::string> emulated_names_;

  Proxy* connect_ = nullptr;
  Proxy* refresh_ = nullptr;
  std::unordered_map<std::string_view, Proxy*> by_rpc_namespace_;
  bool serves_rpc_ = false;
};

}  // namespace gyre
