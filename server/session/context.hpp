#pragma once

#include <string>

#include "config/config.hpp"

namespace gyre {

class Backend;
class Bans;
class ChannelRules;
class Channels;
class Clients;
class Hub;
class RateLimits;
class TokenVerifier;

/// The parts of the node that sessions work on.
///
/// Threads: used from every loop at once. Ownership: it and the parts outlive the sessions.
struct SessionContext {
  const config::Config& config;
  const ChannelRules& rules;
  const TokenVerifier& tokens;
  const Bans& bans;
  const Backend& backend;
  RateLimits& limits;
  const Channels& channels;
  Hub& hub;
  Clients& clients;
  std::string node_id;
};

}  // namespace gyre
