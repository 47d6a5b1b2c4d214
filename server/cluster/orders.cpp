#include "server/cluster/orders.hpp"

#include <utility>

#include "server/cluster/link.hpp"

namespace gyre::cluster {

Orders::Orders(Peers& peers, Clients& clients, const CurrentRules& rules)
    : peers_{peers}, clients_{clients} {
  const auto obey = [this](auto order) { carry_out(peers_.home(), std::move(order)); };
  peers.on<Unsubscribe>(obey);
  peers.on<Disconnect>(obey);
  peers.on<Refresh>(obey);

  // The sender checked the channel against its own configuration, which may be newer.
  peers.on<Subscribe>([obey, &rules](Subscribe message) {
    const std::string& channel = message.order.channel;
    if (!channel.empty() && rules().find(channel) != nullptr) return obey(std::move(message));
    log_skipped({.kind = std::string{Subscribe::kKind}},
                "channel.namespaces on this node lacks the namespace of " + channel);
  });
}

Async<EngineResult<Done>> Orders::disconnect(Loop& loop, const ClientSelector& whom,
                                             const proto::Disconnect& why) {
  return peers_.tell(loop, Disconnect{whom, why});
}

Answer<bool> Orders::carry_out(Loop& loop, Subscribe message) {
  return clients_.subscribe(loop, std::move(message.whom), std::move(message.order));
}

Answer<bool> Orders::carry_out(Loop& loop, Unsubscribe message) {
  return clients_.unsubscribe(loop, std::move(message.whom), std::move(message.channel));
}

Answer<bool> Orders::carry_out(Loop& loop, Disconnect message) {
  return clients_.disconnect(loop, std::move(message.whom), std::move(message.why));
}

Answer<bool> Orders::carry_out(Loop& loop, Refresh message) {
  return clients_.refresh(loop, std::move(message.whom), std::move(message.order));
}

}  // namespace gyre::cluster
