#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/cluster/node_messenger.hpp"
#include "server/cluster/roster.hpp"
#include "server/cluster/shared_settings.hpp"

namespace gyre::cluster {

/// Collects the other nodes' replies to this node's introductions, and finds how they differ from
/// it.
///
/// Two addresses are the same server if a message published at one is received at the other. So an
/// introduction is sent on every route, and each reply says what its sender uses that server for.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class SettingsComparison {
 public:
  /// The result for one node that has replied, or that speaks another protocol version.
  struct PeerResult {
    std::string id;
    std::string name;
    bool other_protocol = false;
    bool starting = false;
    std::int64_t started_at_ms = 0;
    std::vector<std::string> settings;  ///< A sentence for each setting that differs.
    /// A sentence for each server not shown to be shared. The node's replies may still be coming.
    std::vector<std::string> servers;

    bool agrees() const { return settings.empty() && servers.empty(); }
    /// Names the node and its differences, for the operator.
    std::string describe() const;
  };

  SettingsComparison(const NodeMessengers& messengers, const Roster& roster)
      : messengers_{messengers}, roster_{roster}, routes_(messengers.size()) {}

  void set_listeners(std::size_t route, ControlChannel::ListenerCount count) {
    routes_[route].listeners = count;
  }
  void add(const std::string& id, NodeDescription reply);

  /// Whether the server of every route has reported its number of listeners.
  bool is_counted() const;
  /// Whether all counted listeners have replied. Without a count, whether all nodes that this one
  /// has heard directly have replied.
  bool is_complete() const;

  std::vector<PeerResult> results(const SharedSettings& settings, bool rolling) const;

 private:
  struct Route {
    ControlChannel::ListenerCount listeners;
    // Keyed by node id and that node's route index, since a node may listen on one server twice.
    std::map<std::pair<std::string, std::uint32_t>, std::vector<std::string>> roles;
  };

  std::vector<std::string> unmatched_servers(const std::string& id) const;

  const NodeMessengers& messengers_;
  const Roster& roster_;
  std::vector<Route> routes_;
  std::map<std::string, NodeDescription> replies_;  // The latest reply of each node.
};

}  // namespace gyre::cluster
