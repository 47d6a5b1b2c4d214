#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "server/cluster/jobs.hpp"
#include "server/cluster/link.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::cluster {

/// Which nodes are running, as their announcements tell. This node is on it only while it hears its
/// own, so being cut off is never mistaken for being alone.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class Roster {
 public:
  static constexpr std::chrono::seconds kAnnounceInterval{3};
  static constexpr std::chrono::seconds kMaxSilence{7};
  /// How long the others are given to answer a newcomer.
  static constexpr std::chrono::milliseconds kSettleTime{500};

  struct Node {
    std::string name;
    TimePoint heard;
  };
  using Nodes = std::map<std::string, Node>;  // By id.

  enum class Departure { farewell, silence };
  using OnDeparture = std::function<void(const std::string& id, Departure)>;

  /// `on_missed` is called when there may have been messages that this node did not hear.
  Roster(Link& link, Loop& home, OnDeparture on_departure, Task on_missed)
      : link_{link},
        home_{home},
        on_departure_{std::move(on_departure)},
        on_missed_{std::move(on_missed)} {}

  /// Ends once this node has heard its own announcement.
  Async<EngineResult<Done>> join(std::string name);
  /// Messages may have been lost, and others may have forgotten this node.
  void rejoin();
  /// Tells the others, and does not wait.
  void leave();

  void on_announcement(const std::string& id, const Announcement& announcement);
  void on_farewell(const std::string& id);

  const Nodes& nodes() const { return nodes_; }
  bool cut_off() const { return !nodes_.contains(link_.self()); }
  /// Until then, running nodes may be missing.
  TimePoint settled_at() const { return settled_at_; }

 private:
  void announce(const std::string& node, bool newcomer);
  Async<> send(std::string node, Envelope envelope);
  void beat();
  void show_size() const;
  void forget_the_silent();

  Link& link_;
  Loop& home_;
  const OnDeparture on_departure_;
  const Task on_missed_;

  std::string name_;
  Nodes nodes_;
  TimePoint settled_at_;
  bool member_ = false;  // From join() to leave().

  Alarm joined_{home_};
  Timer beat_{Waker::to<&Roster::beat>(*this)};
  Timer silence_{Waker::to<&Roster::forget_the_silent>(*this)};
  Jobs jobs_{home_};
};

}  // namespace gyre::cluster
