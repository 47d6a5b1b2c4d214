#pragma once

#include <string>

#include "config/config.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

class Bans;
class ChannelRules;
class Clients;

/// The parts of the node that the server API works on.
///
/// Threads: used from every loop at once. Ownership: the parts outlive the routes.
struct ApiContext {
  const config::Config& config;
  const Clock& clock;
  const ChannelRules& rules;
  const Channels& channels;
  const Hub& hub;
  Clients& clients;
  Bans& bans;
  std::string node_id;
  std::string node_name;
  TimePoint started;
};

}  // namespace gyre
