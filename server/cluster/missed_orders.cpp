// A node keeps the orders that are given while another is missing. In its own first 7 s, it also
// keeps them for running nodes that it has not heard yet.
//
// A node asks all others for its missed orders whenever it may have missed messages. It skips the
// numbers that it has already had from a node, and spares the connections that are younger than an
// order. A missed `disconnect` or `unsubscribe` is applied as it was given. A missed `subscribe` or
// `refresh` closes the connections with 3010 (insufficient state).
//
// The node closes all its connections with 3010 if the orders kept for it passed their bound. It
// does so too if others answer, and none has known it since before it could have been forgotten.

#include "server/cluster/missed_orders.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "proto/codes.hpp"
#include "server/cluster/roster.hpp"
#include "server/runtime/log.hpp"

namespace gyre::cluster {
namespace {

constexpr std::chrono::minutes kMissedOrdersCleanupInterval{1};

std::int64_t millis_of(Duration duration) { return duration / std::chrono::milliseconds{1}; }

}  // namespace

MissedOrder as_missed_order(const Subscribe& order) { return {MissedOrder::reconnect, order.whom}; }

MissedOrder as_missed_order(const Unsubscribe& order) {
  return {MissedOrder::unsubscribe, order.whom, order.channel};
}

MissedOrder as_missed_order(const Disconnect& order) {
  return {MissedOrder::disconnect, order.whom, {}, order.why};
}

MissedOrder as_missed_order(const Refresh& order) { return {MissedOrder::reconnect, order.whom}; }

MissedOrders::MissedOrders(Peers& peers, ClientRegistry& clients)
    : peers_{peers}, clients_{clients} {
  peers.observe(*this);
  peers.answer<MissedOrdersQuestion>(std::bind_front(&MissedOrders::list, this));
}

// Keeping orders for other nodes.

void MissedOrders::keep(MissedOrder order) {
  order.number = ++last_number_;
  for (auto& [id, peer] : known_) {
    if (peer.missing_since) keep_for(peer, order);
  }
  if (joined_at_ && home_.now() < *joined_at_ + Roster::kMaxSilence)
    keep_for(unknown_peers_, order);
}

void MissedOrders::keep_for(Peer& peer, const MissedOrder& order) {
  peer.kept.push_back({order, home_.now()});
  peer.kept_bytes += sizeof(KeptOrder) + encode(order).size();
  if (!cleanup_timer_.pending()) home_.schedule(cleanup_timer_, kMissedOrdersCleanupInterval);
  if (peer.kept_bytes <= kMaxBytesPerNode) return;
  peer.kept = {{{.action = MissedOrder::reconnect_all, .number = order.number}, home_.now()}};
  peer.kept_bytes = 0;
}

Async<EngineResult<MissedOrderList>> MissedOrders::list(MissedOrdersQuestion question) const {
  MissedOrderList list{.node = peers_.self()};
  const auto peer = known_.find(question.node);
  if (peer == known_.end()) co_return list;
  list.known_ms = millis_of(home_.now() - peer->second.first_heard);
  for (const auto& [order, given] : peer->second.kept) {
    list.orders.emplace_back(order).age_ms = millis_of(home_.now() - given);
  }
  co_return list;
}

void MissedOrders::on_arrival(const std::string& id) {
  // A starting node gives no orders, and has no clients that could have missed one.
  const bool starting = peers_.is_starting(id);
  if (id == peers_.self()) {
    if (!starting) joined_at_ = home_.now();
    return;
  }
  const auto [peer, is_new] = known_.try_emplace(id, starting ? Peer{} : unknown_peers_);
  if (is_new) peer->second.first_heard = home_.now();
  peer->second.missing_since.reset();
}

void MissedOrders::on_departure(const std::string& id, Departure how) {
  const auto peer = known_.find(id);
  if (peer == known_.end()) return;
  if (how == Departure::farewell) {
    known_.erase(peer);
    return;
  }
  peer->second.missing_since = home_.now();
  if (!cleanup_timer_.pending()) home_.schedule(cleanup_timer_, kMissedOrdersCleanupInterval);

  const auto since = [](const auto& entry) {
    return entry.second.missing_since.value_or(TimePoint::max());
  };
  const auto missing = std::ranges::count_if(
      known_, [](const auto& entry) { return entry.second.missing_since.has_value(); });
  if (std::cmp_greater(missing, kMaxMissingNodes)) {
    known_.erase(std::ranges::min_element(known_, {}, since));
  }
}

void MissedOrders::clean_up() {
  unknown_peers_ = {};
  const auto is_old = [this](TimePoint time) { return time + kRetention <= home_.now(); };
  std::erase_if(known_, [&](const auto& entry) {
    return entry.second.missing_since && is_old(*entry.second.missing_since);
  });
  for (auto& [id, peer] : known_) {
    if (!peer.missing_since && !peer.kept.empty() && is_old(peer.kept.back().given)) {
      peer.kept = {};
      peer.kept_bytes = 0;
    }
    if (peer.missing_since || !peer.kept.empty()) {
      home_.schedule(cleanup_timer_, kMissedOrdersCleanupInterval);
    }
  }
}

// Fetching the orders that this node missed.

Async<EngineResult<Done>> MissedOrders::fetch(std::optional<TimePoint> forgotten_at) {
  auto asking = peers_.ask(home_, MissedOrdersQuestion{peers_.self()});
  auto lists = co_await asking;
  if (!lists) co_return lists.error();

  // Several nodes report the same order. Keep the youngest copy, which covers the most connections.
  std::map<std::pair<std::uint32_t, std::string>, MissedOrder> distinct;
  for (MissedOrderList& list : *lists) {
    for (MissedOrder& order : list.orders) {
      co_await MaybeYield{home_, Work::order};
      if (const auto peer = known_.find(list.node); peer != known_.end()) {
        if (order.number <= peer->second.last_fetched) continue;
        peer->second.last_fetched = order.number;
      }
      const MissedOrder key_fields{order.action, order.whom, order.channel, order.why};
      const auto [entry, is_new] = distinct.try_emplace({order.action, encode(key_fields)}, order);
      if (!is_new) entry->second.age_ms = std::min(entry->second.age_ms, order.age_ms);
    }
  }

  // A list is complete only if its node already knew this one when this one was dropped.
  const auto is_complete = [&](const MissedOrderList& list) {
    return !forgotten_at || list.known_ms >= millis_of(home_.now() - *forgotten_at);
  };
  if (!lists->empty() && std::ranges::none_of(*lists, is_complete)) {
    distinct[{MissedOrder::reconnect_all, {}}].action = MissedOrder::reconnect_all;
  }
  if (distinct.empty()) co_return Done{};

  log::warn("carrying out the orders that this node missed while it was cut off",
            {{"orders", distinct.size()}});
  std::vector<Future<bool>> futures;
  futures.reserve(distinct.size());
  for (auto& [key, order] : distinct) {
    futures.push_back(apply(std::move(order)));
    co_await MaybeYield{home_, Work::order};
  }
  for (Future<bool>& future : futures) co_await future;
  co_return Done{};
}

Future<bool> MissedOrders::apply(MissedOrder order) {
  ClientSelector& whom = order.whom;
  whom.connected_by_ms = home_.clock().unix_millis() - std::max<std::int64_t>(order.age_ms, 0);
  switch (order.action) {
    case MissedOrder::disconnect:
      return clients_.disconnect(home_, std::move(whom), std::move(order.why));
    case MissedOrder::unsubscribe:
      return clients_.unsubscribe(home_, std::move(whom), std::move(order.channel));
    case MissedOrder::reconnect:
      return clients_.disconnect(home_, std::move(whom), proto::disconnects::insufficient_state);
    default:
      log::warn("closing all connections: no node has all the orders that this one missed");
      whom.any_user = true;
      return clients_.disconnect(home_, std::move(whom), proto::disconnects::insufficient_state);
  }
}

}  // namespace gyre::cluster
