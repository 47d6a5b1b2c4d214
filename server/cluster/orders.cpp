#include "server/cluster/orders.hpp"

#include <functional>
#include <utility>

namespace gyre::cluster {

template <class Order>
Async<EngineResult<Done>> Orders::obey(Order order) {
  missed_.keep(remainder_of(order));
  auto doing = carry_out(peers_.home(), std::move(order));
  if (co_await doing) co_return Done{};
  co_return EngineError{"the order failed for a connection there, and that node's log says why"};
}

Orders::Orders(Peers& peers, Clients& clients) : peers_{peers}, clients_{clients} {
  peers.obey<Unsubscribe>(std::bind_front(&Orders::obey<Unsubscribe>, this));
  peers.obey<Disconnect>(std::bind_front(&Orders::obey<Disconnect>, this));
  peers.obey<Refresh>(std::bind_front(&Orders::obey<Refresh>, this));
  peers.obey<Subscribe>(std::bind_front(&Orders::obey<Subscribe>, this));
}

Async<EngineResult<Done>> Orders::disconnect(Loop& loop, const ClientSelector& whom,
                                             const proto::Disconnect& why) {
  return order_others(loop, Disconnect{whom, why});
}

// An order that has failed promises nothing, so it is not kept for the nodes that are missing.
Async<EngineResult<Done>> Orders::keep_if_done(Async<EngineResult<Done>> ordering,
                                               MissedOrder remainder) {
  EngineResult<Done> ordered = co_await ordering;
  if (ordered) peers_.home().post([this, kept = std::move(remainder)] { missed_.keep(kept); });
  co_return ordered;
}

Future<bool> Orders::carry_out(Loop& loop, Subscribe message) {
  return clients_.subscribe(loop, std::move(message.whom), std::move(message.order));
}

Future<bool> Orders::carry_out(Loop& loop, Unsubscribe message) {
  return clients_.unsubscribe(loop, std::move(message.whom), std::move(message.channel));
}

Future<bool> Orders::carry_out(Loop& loop, Disconnect message) {
  return clients_.disconnect(loop, std::move(message.whom), std::move(message.why));
}

Future<bool> Orders::carry_out(Loop& loop, Refresh message) {
  return clients_.refresh(loop, std::move(message.whom), std::move(message.order));
}

}  // namespace gyre::cluster
