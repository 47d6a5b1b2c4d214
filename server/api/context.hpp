#pragma once

#include <string>

#include "config/config.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

class Broker;
class ChannelRules;
class Clients;
class Hub;
class PresenceStore;

/// The parts of the node that the server API works on.
///
/// Threads: used from every loop at once. Ownership: the parts outlive the routes.
struct ApiContext {
  const config::Config& config;
  const Clock& clock;
  const ChannelRules& rules;
  Broker& broker;
  PresenceStore& presence;
  Hub& hub;
  Clients& clients;
  std::string node_id;
  std::string node_name;
  TimePoint started;
};

}  // namespace gyre
