#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "server/cluster/async_scope.hpp"
#include "server/cluster/node_messenger.hpp"
#include "server/cluster/roster.hpp"

namespace gyre::cluster {

/// The orders that this node has given. Each is repeated until every node on the roster has
/// acknowledged it. That includes this node: receiving its own order proves that it would also have
/// heard of any node that joined earlier.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class PendingOrders final : private RosterObserver {
 public:
  static constexpr std::chrono::seconds kTimeout{10};
  /// An order fails early if the engine refuses to send it for this long.
  static constexpr std::chrono::seconds kMaxRefusal{2};
  static constexpr std::size_t kMaxPending = 65'536;

  PendingOrders(NodeMessenger& messenger, Roster& roster, Loop& home);

  /// `order.question` must be greater than that of every earlier order.
  Async<EngineResult<Done>> give(Envelope order);

  /// Takes an answer, or this node's own copy of an order. Ignores it if no such order is pending.
  void on_answer(const Envelope& answer);

 private:
  struct Pending;

  void await_node(Pending& pending, const std::string& id) const;
  Async<> send(Envelope order);

  void on_arrival(const std::string& id) override;
  void on_rejoin(const std::string& id) override;
  void on_departure(const std::string& id, Departure how) override;

  NodeMessenger& messenger_;
  Roster& roster_;
  Loop& home_;
  std::map<std::uint64_t, Pending*> pending_;  // By order number. Their coroutines own them.
  AsyncScope scope_{home_};
};

}  // namespace gyre::cluster
