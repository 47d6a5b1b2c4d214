#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "config/sections/admin.hpp"
#include "config/sections/channel.hpp"
#include "config/sections/client.hpp"
#include "config/sections/consumers.hpp"
#include "config/sections/engine.hpp"
#include "config/sections/events.hpp"
#include "config/sections/http_api.hpp"
#include "config/sections/http_server.hpp"
#include "config/sections/monitoring.hpp"
#include "config/sections/process.hpp"
#include "config/sections/proxy.hpp"
#include "config/sections/rpc.hpp"
#include "config/sections/shared_poll.hpp"
#include "config/sections/transports.hpp"

/// The settings of a node. A member's path is its key: `config.client.token.audience` is
/// `client.token.audience`. Each section has a pair of files in config/sections/. The initialisers
/// in its header are the defaults, and its source file describes and checks its options.
///
/// Include this header only to wire a whole node. Any other code takes the sections that it reads,
/// so that a new option rebuilds only what uses its section.
///
/// Threads: these are plain values. A loaded Config is never changed, so any thread may read it.
namespace gyre::config {

struct Config : Transports {
  HttpServer http_server;
  Log log;
  Node node;
  Shutdown shutdown;
  std::string pid_file;
  BanStorage bans;
  Engine engine;
  Broker broker;
  PresenceManager presence_manager;
  MapBroker map_broker;
  Client client;
  Channel channel;
  SharedPoll shared_poll;
  Rpc rpc;
  std::vector<Proxy> proxies;
  HttpApi http_api;
  Health health;
  Prometheus prometheus;
  Admin admin;
  Events events;
  std::vector<Consumer> consumers;

  /// Not an option. Subscriptions and maps of these may remain, so they keep their type and mode.
  std::vector<ChannelOptions> namespaces_removed_by_reloads;

  // `broker` and `presence_manager` each replace a part of `engine`, if they are enabled.
  const Engine& effective_broker() const { return broker.enabled ? broker : engine; }
  const Engine& effective_presence_manager() const {
    return presence_manager.enabled ? presence_manager : engine;
  }

  std::size_t max_publication_bytes() const {
    return channel.max_publication_bytes(client.queue_max_size);
  }
};

}  // namespace gyre::config
