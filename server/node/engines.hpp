#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/presence.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// The engines that a configuration names, and which part of the work each does.
///
/// Threads: the first loop's, except where marked. Ownership: borrows its arguments.
class Engines {
 public:
  Engines(const config::Config& config, LoopGroup& loops, const std::string& node_id);

  /// It always has a broker and a presence store. Any thread.
  const EngineParts& parts() const { return parts_; }

  /// Every server of the broker and of presence, the broker's first shard first. Empty if there
  /// can be no other node.
  const std::vector<ControlRoute>& routes() const { return routes_; }

  /// Once the parts have their listeners. An error names the section of the configuration.
  Async<EngineResult<Done>> open();

  /// Takes the options that reload. Any thread.
  void reconfigure(const config::Config& config);

  /// Why the node cannot deliver just now, if it cannot. Any thread.
  std::optional<std::string> trouble() const;

  /// Brings the metric of each one's state up to date. Any thread.
  void take_readings() const;

  /// Ends once the calls made before it have.
  Async<> drain();

  /// Once the loops have stopped, and before the parts' listeners are destroyed.
  void close() { remotes_.clear(); }

 private:
  struct Remote {
    std::string key;  // Of its settings.
    std::unique_ptr<RemoteEngine> engine;
    bool delivers;  // If not, the node does without it while it is in trouble.
  };

  EngineParts redis(const config::Redis& settings, const std::string& key, bool delivers);
  void add_routes(const EngineParts& parts, std::string_view job);
  void expire_memory();
  void report_evictions();

  LoopGroup& loops_;
  const std::string node_id_;
  const bool events_enabled_;

  MemoryBroker memory_broker_{loops_.clock()};
  MemoryPresence memory_presence_;
  Timer expiry_{Waker::to<&Engines::expire_memory>(*this)};
  std::size_t unreleased_bytes_ = 0;
  TimePoint next_eviction_report_;

  std::vector<Remote> remotes_;
  std::vector<ControlRoute> routes_;
  EngineParts parts_{.broker = &memory_broker_, .presence = &memory_presence_};
};

}  // namespace gyre
