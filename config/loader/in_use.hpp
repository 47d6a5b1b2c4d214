#pragma once

#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "config/map_storage.hpp"
#include "config/schema/options.hpp"

/// Which parts of a configuration a server would use. That can depend on other sections: a proxy is
/// in use if a namespace names it, for instance. The results point into the given Config.
namespace gyre::config {

template <class ProxyType>
struct ProxyEntry {
  std::string key;
  ProxyType* proxy = nullptr;
  bool used = false;  ///< Whether some event is handed to it.
};

/// Every proxy, whether it is used or not.
std::vector<ProxyEntry<Proxy>> proxies_of(Config& config);
std::vector<ProxyEntry<const Proxy>> proxies_of(const Config& config);

/// A namespace's choice of proxy for one event.
struct ProxyReference {
  std::string key;  ///< The option that holds the proxy's name.
  bool enabled;
  const Proxy* proxy;  ///< Null if no proxy has that name.
};

std::vector<ProxyReference> proxy_references_of(const Config& config);

/// The options of each namespace, and those for channels in none, each with its key.
std::vector<std::pair<std::string, const ChannelOptions*>> namespaces_of(const Channel& channel);

/// The Redis sections that the node connects to, each with its key.
std::vector<std::pair<std::string, Redis*>> redis_in_use(Config& config);

/// The TLS sections of those, of a NATS broker and of the consumers, each with its key.
std::vector<std::pair<std::string, Tls*>> engine_tls_in_use(Config& config);

/// The options that the server acts on. This leaves out the sections that are switched off, the
/// proxies and engines that nothing uses, and the options that are marked as ignored.
Options options_in_effect(Config& config);

}  // namespace gyre::config
