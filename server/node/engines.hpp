#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/map_store.hpp"
#include "server/engine/memory/presence.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// Creates and owns the engines that a configuration names, and assigns each its roles.
///
/// Threads: the first loop's, except where marked. Ownership: borrows its arguments.
class Engines {
 public:
  Engines(const config::Config& config, LoopGroup& loops, const std::string& node_id);

  /// Always includes a broker and a presence store. Any thread.
  const EngineParts& parts() const { return parts_; }

  /// The broker that reports the changes of `parts().maps`, if that is not `parts().broker`.
  Broker* map_broker() const { return map_broker_; }

  /// The routes to other nodes: one for each server of the broker, of presence and of maps, with
  /// the broker's first shard first. Empty if there can be no other node.
  const std::vector<ControlRoute>& routes() const { return routes_; }

  /// Call it once the parts have their listeners. An error names the configuration's section.
  Async<EngineResult<Done>> open();

  /// Applies the options that reload. Any thread.
  void reconfigure(const config::Config& config);

  /// Why the node cannot deliver just now, if it cannot. Any thread.
  std::optional<std::string> unhealthy_reason() const;

  /// Updates the metrics of each engine's state. Any thread.
  void sample_metrics() const;

  /// Completes once all earlier calls to the essential engines have completed.
  Async<> drain();

  /// Call it after the loops have stopped, and before the parts' listeners are destroyed.
  void close() { remotes_.clear(); }

 private:
  struct Remote {
    std::string key;  // Its section of the configuration.
    std::unique_ptr<RemoteEngine> engine;
    bool essential;  // If false, the node stays ready while this engine is down.
  };

  void choose_map_store(const config::Config& config);
  EngineParts redis(const config::Redis& settings, const std::string& key, bool essential);
  void add_routes(const EngineParts& parts, std::string_view role);
  void expire_memory();
  void report_evictions();

  LoopGroup& loops_;
  const std::string node_id_;
  const bool events_enabled_;

  MemoryBroker memory_broker_{loops_.clock()};
  MemoryMapStore memory_maps_{loops_.clock(), memory_broker_};
  MemoryPresence memory_presence_;
  Timer expiry_{Waker::to<&Engines::expire_memory>(*this)};
  std::size_t unreleased_bytes_ = 0;
  TimePoint next_eviction_report_;

  std::vector<Remote> remotes_;
  std::vector<ControlRoute> routes_;
  EngineParts parts_{
      .broker = &memory_broker_, .presence = &memory_presence_, .maps = &memory_maps_};
  Broker* map_broker_ = nullptr;
};

}  // namespace gyre
