#pragma once

#include <atomic>
#include <string>

#include "server/api/settings.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/reloadable.hpp"

namespace gyre {

class ClientRegistry;
class MapService;
class SharedPolls;
class Tracer;

namespace cluster {
class Orders;
class Peers;
class SharedBans;
class Traces;
}  // namespace cluster

namespace events {
class Reporter;
}  // namespace events

/// The parts of the node that the server API works on.
///
/// Threads: used from every loop at once. Ownership: the parts outlive the routes.
struct ApiContext {
  const Reloadable<ApiSettings>& settings;
  const Clock& clock;
  const CurrentRules& rules;
  const ChannelService& channels;
  const MapService& maps;
  const SharedPolls& polls;
  const Hub& hub;
  ClientRegistry& clients;
  cluster::Peers& peers;
  cluster::Orders& orders;
  cluster::SharedBans& bans;
  cluster::Traces& traces;
  Tracer& tracer;
  std::string node_id;
  std::string node_name;
  TimePoint started;
  const std::atomic<bool>* stopping = nullptr;  ///< Set when the drain has ended.
  events::Reporter* events = nullptr;           ///< Null unless events are enabled.
};

}  // namespace gyre
