#pragma once

#include <string>

#include "server/runtime/clock.hpp"

namespace gyre::cluster {

enum class Departure { farewell, silence };

/// Is told of changes to the roster, including those about this node. Threads: the home loop's.
class RosterObserver {
 public:
  /// A node has been put on the roster, or has finished starting.
  virtual void on_arrival(const std::string& /*id*/) {}
  /// A node has just started, or has reconnected to the broker.
  virtual void on_rejoin(const std::string& /*id*/) {}
  virtual void on_departure(const std::string& /*id*/, Departure /*how*/) {}
  /// This node may have missed messages.
  virtual void on_messages_missed() {}
  /// The engine has accepted an announcement to all nodes. No node that receives it will drop this
  /// one before `known_until`.
  virtual void on_announced(TimePoint /*known_until*/) {}

 protected:
  ~RosterObserver() = default;
};

}  // namespace gyre::cluster
