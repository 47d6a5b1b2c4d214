#pragma once

#include <string>

#include "config/config.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/async.hpp"
#include "server/session/observer.hpp"

namespace gyre {

class Backend;
class Bans;
class ChannelRules;
class Channels;
class Clients;
class Hub;
class RateLimits;
class TokenVerifier;
struct ClientSelector;

/// What a session needs of the rest of a cluster.
class OtherNodes {
 public:
  /// Ends when the engine has the order. `loop` is the caller's.
  virtual Async<EngineResult<Done>> disconnect(Loop& loop, const ClientSelector& whom,
                                               const proto::Disconnect& why) = 0;

 protected:
  ~OtherNodes() = default;
};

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
  OtherNodes* other_nodes = nullptr;    ///< Null if there can be none.
  SessionObserver* observer = nullptr;  ///< Null unless events are enabled.
};

}  // namespace gyre
