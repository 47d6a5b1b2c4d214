#include "server/cluster/orders.hpp"

#include <functional>
#include <utility>

namespace gyre::cluster {

template <class Order>
Async<EngineResult<Done>> Orders::apply_from_peer(Order order) {
  missed_.keep(as_missed_order(order));
  auto applying = apply(peers_.home(), std::move(order));
  const bool applied = co_await applying;
  if (applied) co_return Done{};
  co_return EngineError{"the order failed for a connection there, and that node's log says why"};
}

Orders::Orders(Peers& peers, ClientRegistry& clients) : peers_{peers}, clients_{clients} {
  peers.on_order<Unsubscribe>(std::bind_front(&Orders::apply_from_peer<Unsubscribe>, this));
  peers.on_order<Disconnect>(std::bind_front(&Orders::apply_from_peer<Disconnect>, this));
  peers.on_order<Refresh>(std::bind_front(&Orders::apply_from_peer<Refresh>, this));
  peers.on_order<Subscribe>(std::bind_front(&Orders::apply_from_peer<Subscribe>, this));
}

Async<EngineResult<Done>> Orders::disconnect(Loop& loop, const ClientSelector& whom,
                                             const proto::Disconnect& why) {
  return order_others(loop, Disconnect{whom, why});
}

// A failed order promises nothing, so it is not kept for the missing nodes.
Async<EngineResult<Done>> Orders::keep_if_done(Async<EngineResult<Done>> ordering,
                                               MissedOrder missed) {
  EngineResult<Done> ordered = co_await ordering;
  if (ordered) peers_.home().post([this, kept = std::move(missed)] { missed_.keep(kept); });
  co_return ordered;
}

Future<bool> Orders::apply(Loop& loop, Subscribe message) {
  return clients_.subscribe(loop, std::move(message.whom), std::move(message.order));
}

Future<bool> Orders::apply(Loop& loop, Unsubscribe message) {
  return clients_.unsubscribe(loop, std::move(message.whom), std::move(message.channel));
}

Future<bool> Orders::apply(Loop& loop, Disconnect message) {
  return clients_.disconnect(loop, std::move(message.whom), std::move(message.why));
}

Future<bool> Orders::apply(Loop& loop, Refresh message) {
  return clients_.refresh(loop, std::move(message.whom), std::move(message.order));
}

}  // namespace gyre::cluster
