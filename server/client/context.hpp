#pragma once

#include <string>

#include "server/client/observer.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/reloadable.hpp"

namespace gyre {

class Bans;
class ChannelReaders;
class ChannelService;
class ClientRegistry;
class Hub;
class MapService;
class RateLimits;
class SharedPolls;
class Tracer;
struct ClientSelector;
struct Settings;

/// What a client needs of the rest of a cluster. The cluster depends on this folder, so it can be
/// reached from here only through an interface.
class OtherNodes {
 public:
  /// Ends when every known node has carried it out. `loop` is the caller's.
  virtual Async<EngineResult<Done>> disconnect(Loop& loop, const ClientSelector& whom,
                                               const proto::Disconnect& why) = 0;

 protected:
  ~OtherNodes() = default;
};

/// The parts of the node that clients and their sessions use. It has no start-up configuration, so
/// that an option which reloads cannot be read from a stale copy.
///
/// Threads: used from every loop at once. Ownership: it and the parts outlive the clients.
struct ClientContext {
  const Reloadable<Settings>& settings;
  const Bans& bans;
  RateLimits& limits;
  const ChannelService& channels;
  const MapService& maps;
  SharedPolls& polls;
  Hub& hub;
  ClientRegistry& clients;
  ChannelReaders& readers;
  Tracer& tracer;
  std::string node_id;
  bool presence_covers_all_nodes = false;  ///< False if it is kept in this node's memory.
  OtherNodes* other_nodes = nullptr;       ///< Null if the node cannot be part of a cluster.
  ClientObserver* observer = nullptr;      ///< Null unless events are enabled.
};

}  // namespace gyre
