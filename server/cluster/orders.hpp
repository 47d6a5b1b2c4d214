#pragma once

#include "server/client/context.hpp"
#include "server/client/registry.hpp"
#include "server/cluster/missed_orders.hpp"
#include "server/cluster/peers.hpp"

namespace gyre::cluster {

/// Gives orders to the connections of all nodes, and applies the orders of other nodes here.
///
/// Threads: any loop, which the caller passes as `loop`. Ownership: borrows its arguments.
class Orders final : public OtherNodes {
 public:
  Orders(Peers& peers, ClientRegistry& clients);

  /// Gives a Subscribe, Unsubscribe, Disconnect or Refresh, and completes when every known node has
  /// applied it. This node applies it at once, whatever happens on the others. Yields false if it
  /// failed for some connection here; the log says why.
  template <class Order>
  Async<EngineResult<bool>> give(Loop& loop, Order order) {
    auto ordering = order_others(loop, order);
    const bool done = co_await apply(loop, std::move(order));
    const EngineResult<Done> ordered = co_await ordering;
    if (!ordered) co_return ordered.error();
    co_return done;
  }

  Async<EngineResult<Done>> disconnect(Loop& loop, const ClientSelector& whom,
                                       const proto::Disconnect& why) override;

  /// Use it only on the home loop.
  MissedOrders& missed() { return missed_; }

 private:
  template <class Order>
  Async<EngineResult<Done>> order_others(Loop& loop, const Order& order) {
    if (peers_.alone()) return peers_.order(loop, order);
    return keep_if_done(peers_.order(loop, order), as_missed_order(order));
  }

  Async<EngineResult<Done>> keep_if_done(Async<EngineResult<Done>> ordering, MissedOrder missed);

  template <class Order>
  Async<EngineResult<Done>> apply_from_peer(Order order);

  Future<bool> apply(Loop& loop, Subscribe message);
  Future<bool> apply(Loop& loop, Unsubscribe message);
  Future<bool> apply(Loop& loop, Disconnect message);
  Future<bool> apply(Loop& loop, Refresh message);

  Peers& peers_;
  ClientRegistry& clients_;
  MissedOrders missed_{peers_, clients_};
};

}  // namespace gyre::cluster
