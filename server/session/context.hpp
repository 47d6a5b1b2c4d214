#pragma once

#include <string>

#include "config/config.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/reloadable.hpp"
#include "server/session/observer.hpp"

namespace gyre {

class Bans;
class ChannelService;
class Clients;
class Hub;
class Queries;
class RateLimits;
struct ClientSelector;
struct Settings;

/// What a session needs of the rest of a cluster.
class OtherNodes {
 public:
  /// Ends when every known node has carried it out. `loop` is the caller's.
  virtual Async<EngineResult<Done>> disconnect(Loop& loop, const ClientSelector& whom,
                                               const proto::Disconnect& why) = 0;

 protected:
  ~OtherNodes() = default;
};

/// The parts of the node that sessions work on.
///
/// Threads: used from every loop at once. Ownership: it and the parts outlive the sessions.
struct SessionContext {
  const config::Config& config;  ///< As at the start: not for options that reload.
  const Reloadable<Settings>& settings;
  const Bans& bans;
  RateLimits& limits;
  const ChannelService& channels;
  Hub& hub;
  Clients& clients;
  Queries& queries;
  std::string node_id;
  OtherNodes* other_nodes = nullptr;    ///< Null if there can be none.
  SessionObserver* observer = nullptr;  ///< Null unless events are enabled.
};

}  // namespace gyre
