#pragma once

#include <vector>

#include "config/config.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/backend/proxy_registry.hpp"
#include "server/runtime/reloadable.hpp"
#include "util/glob.hpp"

namespace gyre {

/// The configuration in force, with all that is compiled from it. A reload replaces it as a whole.
///
/// Threads: any; it never changes. Ownership: borrows the clock and the clients.
struct Settings {
  /// `values` are valid. The proxies of the `predecessor` live on, with their calls in flight,
  /// and so do the keys that it has fetched.
  Settings(config::Config values, const Clock& clock, HttpClient& jwks_client,
           const HttpClients& proxy_clients, const Settings* predecessor = nullptr);

  const config::Config config;
  const ChannelRules rules{config.channel, config.client};
  const TokenVerifier tokens;
  const ProxyRegistry backend;
  const std::vector<Glob> origins;
};

}  // namespace gyre
