#pragma once

#include <string>

#include "config/config.hpp"

namespace gyre {

class ChannelRules;
class Channels;
class Clients;
class Hub;
class TokenVerifier;

/// The parts of the node that sessions work on.
///
/// Threads: used from every loop at once. Ownership: it and the parts outlive the sessions.
struct SessionContext {
  const config::Config& config;
  const ChannelRules& rules;
  const TokenVerifier& tokens;
  const Channels& channels;
  Hub& hub;
  Clients& clients;
  std::string node_id;
};

}  // namespace gyre
