#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/cluster/peers.hpp"
#include "server/session/clients.hpp"

namespace gyre::cluster {

// What a node that missed the order does about it later. That only ever takes something away from a
// connection, so it cannot undo a newer order by granting what that one took. In place of a missed
// subscribe or refresh, the connection is closed and its client reconnects.

MissedOrder remainder_of(const Subscribe& order);
MissedOrder remainder_of(const Unsubscribe& order);
MissedOrder remainder_of(const Disconnect& order);
MissedOrder remainder_of(const Refresh& order);

/// Orders succeed without a node that has been forgotten for its silence, though it may only be cut
/// off and still have clients. So every node keeps the orders that such a node misses, and that
/// node fetches them when it is back.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class MissedOrders final : private RosterObserver {
 public:
  // Past any of these bounds, the node that comes back closes all its connections instead.
  static constexpr std::size_t kMaxBytesPerNode = std::size_t{1} << 20;
  static constexpr std::size_t kMaxMissingNodes = 64;
  static constexpr std::chrono::hours kMemory{1};

  MissedOrders(Peers& peers, Clients& clients);

  /// Keeps it for each node that is missing just now, or that this node may not have heard of yet.
  void keep(MissedOrder order);

  /// Asks the others what this node has missed, and carries it out. `forgotten_at` is when they may
  /// have forgotten this node, if it knows that they may have.
  Async<EngineResult<Done>> fetch(std::optional<TimePoint> forgotten_at);

 private:
  struct Kept {
    MissedOrder order;
    TimePoint given;
  };
  struct Peer {
    TimePoint first_heard;
    std::optional<TimePoint> missing_since;
    std::vector<Kept> kept;  // For that node.
    std::size_t kept_bytes = 0;
    std::uint64_t last_fetched = 0;  // The number of the last order that this node had from it.
  };

  void keep_for(Peer& peer, const MissedOrder& order);

  void on_arrival(const std::string& id) override;
  void on_departure(const std::string& id, Departure how) override;
  void sweep();

  Async<EngineResult<MissedOrderList>> list(MissedOrdersQuestion question) const;
  Future<bool> carry_out(MissedOrder order);

  Peers& peers_;
  Clients& clients_;
  Loop& home_ = peers_.home();
  std::map<std::string, Peer> known_;  // By id.
  // Stands for the nodes that could not be heard when this one started, until they have had time to
  // announce themselves. A node that is cut off for longer knows that it may have been forgotten.
  Peer unheard_;
  std::optional<TimePoint> joined_at_;
  std::uint64_t last_number_ = 0;
  Timer sweep_{Waker::to<&MissedOrders::sweep>(*this)};
};

}  // namespace gyre::cluster
