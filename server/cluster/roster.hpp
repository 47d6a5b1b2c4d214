#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/cluster/async_scope.hpp"
#include "server/cluster/node_messenger.hpp"
#include "server/cluster/roster_observer.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::cluster {

/// The list of running nodes, built from their announcements. This node is on it only while it
/// receives its own announcements, so being cut off is never mistaken for being alone.
/// Announcements are sent on every route, so a node that still gets publications from one shard is
/// not dropped.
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
    std::uint32_t protocol = kProtocolVersion;
    bool starting = false;  ///< Orders and questions do not wait for it.
    bool indirect = false;  ///< This node knows of it only from another's roster.
    bool can_trace = false;
  };
  using Nodes = std::map<std::string, Node>;  // By id.

  Roster(NodeMessengers& messengers, Loop& home, std::string self)
      : messengers_{messengers}, home_{home}, self_{std::move(self)} {}

  void observe(RosterObserver& observer) { observers_.push_back(&observer); }

  /// Completes when this node has received its own announcement.
  Async<EngineResult<Done>> join(std::string name);
  /// Announces this node again, because messages may have been lost and others may have dropped it.
  void rejoin();
  /// Tells the others that this node is leaving, without waiting.
  void leave();

  void on_announcement(NodeMessenger& messenger, const std::string& id, const Announcement& heard);
  void on_farewell(const std::string& id);

  /// While this node starts, adds a node from another's roster. That node may be running but
  /// disconnected from the broker at the moment.
  void adopt(const NodeDescription::KnownNode& node);
  /// Call this once every reachable node has been heard. After it completes, the other nodes'
  /// orders and questions wait for this node.
  Async<EngineResult<Done>> finish_start();

  const Nodes& nodes() const { return nodes_; }
  /// True from join() until leave().
  bool is_member() const { return member_; }
  /// True until finish_start().
  bool is_starting() const { return starting_; }
  bool cut_off() const { return !nodes_.contains(self_); }
  /// Until this time, running nodes may be missing from the roster.
  TimePoint settled_at() const { return settled_at_; }

 private:
  template <class Event, class... Arguments>
  void notify(Event event, const Arguments&... arguments) {
    for (RosterObserver* observer : observers_) (observer->*event)(arguments...);
  }

  Envelope announcement(bool newcomer, bool stranger = false) const;
  void send_to_all(const Envelope& envelope);
  Async<> send(NodeMessenger& messenger, std::string node, Envelope envelope);
  void send_heartbeat();
  void update_node_count() const;
  void drop_silent_nodes();

  NodeMessengers& messengers_;
  Loop& home_;
  const std::string self_;
  std::vector<RosterObserver*> observers_;

  std::string name_;
  Nodes nodes_;
  TimePoint settled_at_;
  bool member_ = false;
  bool starting_ = true;
  std::set<std::string> left_during_start_;  // Another node's roster may still list these.

  Alarm joined_{home_};
  Timer heartbeat_timer_{Waker::to<&Roster::send_heartbeat>(*this)};
  Timer silence_timer_{Waker::to<&Roster::drop_silent_nodes>(*this)};
  AsyncScope scope_{home_};
};

}  // namespace gyre::cluster
