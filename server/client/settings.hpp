#pragma once

#include <vector>

#include "config/sections/channel.hpp"
#include "config/sections/client.hpp"
#include "config/sections/http_server.hpp"
#include "config/sections/rpc.hpp"
#include "config/sections/shared_poll.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/auth/track_verifier.hpp"
#include "server/backend/proxy_registry.hpp"
#include "util/glob.hpp"

namespace gyre {

/// The sections of the configuration that concern clients.
struct ClientSections {
  config::Client client;
  config::Channel channel;
  config::Rpc rpc;
  std::vector<config::Proxy> proxies;
  config::HttpServer http_server;
  BrokerTraits broker;
  config::SharedPoll shared_poll;
};

/// A snapshot of those sections, with what is compiled from them. It is a client's only way to the
/// configuration, and a reload replaces it as a whole.
///
/// Threads: any; it is only ever shared as const. Ownership: borrows the clock and the HTTP
/// clients.
struct Settings : ClientSections {
  /// The sections are valid. The proxies of `previous` live on with their calls in flight, and so
  /// do the keys that it has fetched.
  Settings(ClientSections sections, const Clock& clock, HttpClient& jwks_client,
           const HttpClients& proxy_clients, const Settings* previous);

  const ChannelRules rules{channel, client, broker};
  const TokenVerifier tokens;
  const TrackVerifier tracks{shared_poll};
  const ProxyRegistry backend;
  const std::vector<Glob> origins;  ///< From `client.allowed_origins`.
};

}  // namespace gyre
