#pragma once

#include "server/cluster/missed_orders.hpp"
#include "server/cluster/peers.hpp"
#include "server/session/clients.hpp"
#include "server/session/context.hpp"

namespace gyre::cluster {

/// Gives orders to the connections of all nodes, and carries out those that other nodes give.
///
/// Threads: any loop, which is `loop`. Ownership: borrows its arguments.
class Orders final : public OtherNodes {
 public:
  Orders(Peers& peers, Clients& clients);

  /// For Subscribe, Unsubscribe, Disconnect and Refresh. Ends once every known node has carried it
  /// out. This node does so at once, whatever becomes of the others. False if it failed for some
  /// connection here, which the log explains.
  template <class Order>
  Async<EngineResult<bool>> give(Loop& loop, Order order) {
    auto ordering = order_others(loop, order);
    auto doing = carry_out(loop, std::move(order));
    const bool done = co_await doing;
    const EngineResult<Done> ordered = co_await ordering;
    if (!ordered) co_return ordered.error();
    co_return done;
  }

  Async<EngineResult<Done>> disconnect(Loop& loop, const ClientSelector& whom,
                                       const proto::Disconnect& why) override;

  /// On the home loop.
  MissedOrders& missed() { return missed_; }

 private:
  template <class Order>
  Async<EngineResult<Done>> order_others(Loop& loop, const Order& order) {
    if (peers_.alone()) return peers_.order(loop, order);
    return keep_if_done(peers_.order(loop, order), remainder_of(order));
  }

  Async<EngineResult<Done>> keep_if_done(Async<EngineResult<Done>> ordering, MissedOrder remainder);

  template <class Order>
  Async<EngineResult<Done>> obey(Order order);

  Future<bool> carry_out(Loop& loop, Subscribe message);
  Future<bool> carry_out(Loop& loop, Unsubscribe message);
  Future<bool> carry_out(Loop& loop, Disconnect message);
  Future<bool> carry_out(Loop& loop, Refresh message);

  Peers& peers_;
  Clients& clients_;
  MissedOrders missed_{peers_, clients_};
};

}  // namespace gyre::cluster
