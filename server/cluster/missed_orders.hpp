#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/client/registry.hpp"
#include "server/cluster/peers.hpp"

namespace gyre::cluster {

// Converts an order to what a node does on learning of it late. That only ever takes something away
// from a connection, so it cannot undo a newer order by granting what that one revoked. For a
// missed subscribe or refresh, the connection is closed and its client reconnects.

MissedOrder as_missed_order(const Subscribe& order);
MissedOrder as_missed_order(const Unsubscribe& order);
MissedOrder as_missed_order(const Disconnect& order);
MissedOrder as_missed_order(const Refresh& order);

/// Orders do not wait for a node that was dropped from the roster for being silent. But that node
/// may only be cut off, and still have clients. So every node keeps the orders that such a node
/// misses, and that node fetches them when it is back.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class MissedOrders final : private RosterObserver {
 public:
  // If any of these bounds is exceeded, the returning node closes all its connections instead.
  static constexpr std::size_t kMaxBytesPerNode = std::size_t{1} << 20;
  static constexpr std::size_t kMaxMissingNodes = 64;
  static constexpr std::chrono::hours kRetention{1};

  MissedOrders(Peers& peers, ClientRegistry& clients);

  /// Keeps the order for each node that is missing now, or that this node may not know of yet.
  void keep(MissedOrder order);

  /// Asks the other nodes what this one has missed, and applies it. `forgotten_at` is set if they
  /// may have dropped this node from their rosters, and says when.
  Async<EngineResult<Done>> fetch(std::optional<TimePoint> forgotten_at);

 private:
  struct KeptOrder {
    MissedOrder order;
    TimePoint given;
  };
  struct Peer {
    TimePoint first_heard;
    std::optional<TimePoint> missing_since;
    std::vector<KeptOrder> kept;  // The orders that the peer has missed.
    std::size_t kept_bytes = 0;
    // The number of the last order that this node fetched from the peer.
    std::uint64_t last_fetched = 0;
  };

  void keep_for(Peer& peer, const MissedOrder& order);

  void on_arrival(const std::string& id) override;
  void on_departure(const std::string& id, Departure how) override;
  void clean_up();

  Async<EngineResult<MissedOrderList>> list(MissedOrdersQuestion question) const;
  Future<bool> apply(MissedOrder order);

  Peers& peers_;
  ClientRegistry& clients_;
  Loop& home_ = peers_.home();
  std::map<std::string, Peer> known_;  // By id.
  // Collects orders for nodes that could not be heard when this one started, until they have had
  // time to announce themselves. A node cut off for longer knows that it may have been dropped.
  Peer unknown_peers_;
  std::optional<TimePoint> joined_at_;
  std::uint64_t last_number_ = 0;
  Timer cleanup_timer_{Waker::to<&MissedOrders::clean_up>(*this)};
};

}  // namespace gyre::cluster
