#pragma once

#include "server/auth/channel_rules.hpp"
#include "server/cluster/peers.hpp"
#include "server/session/clients.hpp"
#include "server/session/context.hpp"

namespace gyre::cluster {

/// Gives orders to the connections of all nodes, and carries out those that other nodes give.
///
/// Threads: any loop, which is `loop`. Ownership: borrows its arguments.
class Orders final : public OtherNodes {
 public:
  Orders(Peers& peers, Clients& clients, const CurrentRules& rules);

  /// For Subscribe, Unsubscribe, Disconnect and Refresh. Ends once this node has carried it out and
  /// the engine has it; the first does not wait for the second, and happens even if that fails.
  /// False if it failed for some connection here, which the log explains.
  template <class Order>
  Async<EngineResult<bool>> give(Loop& loop, Order order) {
    auto telling = peers_.tell(loop, order);
    auto doing = carry_out(loop, std::move(order));
    const bool done = co_await doing;
    const EngineResult<Done> told = co_await telling;
    if (!told) co_return told.error();
    co_return done;
  }

  Async<EngineResult<Done>> disconnect(Loop& loop, const ClientSelector& whom,
                                       const proto::Disconnect& why) override;

 private:
  Answer<bool> carry_out(Loop& loop, Subscribe message);
  Answer<bool> carry_out(Loop& loop, Unsubscribe message);
  Answer<bool> carry_out(Loop& loop, Disconnect message);
  Answer<bool> carry_out(Loop& loop, Refresh message);

  Peers& peers_;
  Clients& clients_;
};

}  // namespace gyre::cluster
