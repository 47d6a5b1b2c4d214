#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/cluster/async_scope.hpp"
#include "server/cluster/settings_comparison.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::cluster {

/// Keeps a node from serving alongside nodes that are configured so differently that messages would
/// be lost. It compares the shared settings and the engine's servers at start-up, at a reload, and
/// on meeting a node that it could not hear before. Of two nodes that disagree, the later one
/// refuses to start or reports that it is not ready.
///
/// Threads: the home loop's, except for unhealthy_reason(). Ownership: borrows its arguments.
class CompatibilityCheck final : private RosterObserver {
 public:
  /// How long a comparison waits for replies that are missing.
  static constexpr std::chrono::seconds kTimeout{3};

  CompatibilityCheck(NodeMessengers& messengers, Roster& roster, Loop& home);

  /// Call this before Roster::join().
  void set_settings(SharedSettings settings);

  /// Call this once, after Roster::join(). An error says why this node must not start.
  Async<EngineResult<Done>> check_start();
  /// Adopts the new settings, or says why the reload must be refused.
  Async<EngineResult<Done>> check_reload(SharedSettings settings);

  /// Set while this node disagrees with one that started before it. Any thread may call it.
  std::optional<std::string> unhealthy_reason() const;

  void on_introduction(NodeMessenger& messenger, const Envelope& envelope);
  void on_description(const Envelope& envelope);

 private:
  using PeerResult = SettingsComparison::PeerResult;
  using PeerResults = std::vector<PeerResult>;
  /// Whether the comparison can stop with these results. `complete` means that all have replied.
  using IsDecided = std::function<bool(const PeerResults&, bool complete)>;

  struct ActiveComparison {
    SettingsComparison comparison;
    Alarm alarm;
  };

  Async<EngineResult<PeerResults>> compare(bool rolling, IsDecided is_decided);
  Async<EngineResult<Done>> introduce(std::uint64_t number, SettingsComparison& comparison);
  Async<> reply(NodeMessenger& messenger, std::string node, NodeDescription description);
  bool started_earlier(const PeerResult& other) const;
  const PeerResult* find_start_blocker(const PeerResults& results) const;

  void on_arrival(const std::string& id) override;
  void on_departure(const std::string& id, Departure how) override;
  void on_messages_missed() override;
  Async<> recheck();
  void set_unhealthy_reason(std::optional<std::string> cause);

  NodeMessengers& messengers_;
  Roster& roster_;
  Loop& home_;

  SharedSettings settings_;
  std::int64_t started_at_ms_ = 0;

  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, ActiveComparison*> comparisons_;  // By number. Owned by their coroutines.

  // The nodes that agree, or that started later and so must back off.
  std::set<std::string> checked_;
  bool recheck_wanted_ = false;
  mutable std::mutex health_mutex_;
  std::optional<std::string> unhealthy_reason_;

  Alarm recheck_alarm_{home_};
  Async<> rechecking_;
  AsyncScope scope_{home_};
};

}  // namespace gyre::cluster
