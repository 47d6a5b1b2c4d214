// A node announces itself to all with a `node` message every 3 s. It sets `newcomer` at start-up
// and after its link to the broker was broken. It answers a newcomer at once, and also a node that
// was not on its roster, to which it sets `stranger` unless it is still starting itself. After a
// broken link it gives the others 0.5 s to announce themselves before it asks them anything or
// completes an order.
//
// A node is `starting` until it has compared its settings. It has no clients until then, and nobody
// waits for it. It says `farewell` once shutdown has closed its clients, or when it refuses to
// start.
//
// A node is forgotten at its farewell, or after 7 s with no announcement on any route. A node that
// has not heard its own for that long counts as cut off, and its orders and questions fail.

#include "server/cluster/roster.hpp"

#include <algorithm>
#include <utility>

#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"

namespace gyre::cluster {

Async<EngineResult<Done>> Roster::join(std::string name) {
  name_ = std::move(name);
  member_ = true;
  home_.schedule(heartbeat_timer_, kAnnounceInterval);

  const TimePoint start = home_.now();
  for (NodeMessenger& messenger : messengers_) {
    auto sending = messenger.send(home_, {}, announcement(true));
    if (EngineResult<Done> sent = co_await sending; !sent) co_return sent;
  }
  notify(&RosterObserver::on_announced, start + kMaxSilence);
  if (cut_off()) co_await joined_.sleep_until(home_.now() + kMaxSilence);
  if (cut_off())
    co_return EngineError{"the broker does not deliver this node's own messages to it"};
  co_return Done{};
}

void Roster::rejoin() {
  if (!member_) return;
  nodes_[self_] = {name_, home_.now()};
  update_node_count();
  if (!silence_timer_.pending()) home_.schedule(silence_timer_, kMaxSilence);
  settled_at_ = home_.now() + kSettleTime;
  send_to_all(announcement(true));
  notify(&RosterObserver::on_messages_missed);
}

void Roster::leave() {
  if (!std::exchange(member_, false)) return;
  heartbeat_timer_.cancel();
  send_to_all(envelope_of(Farewell{}));
}

void Roster::on_announcement(NodeMessenger& messenger, const std::string& id,
                             const Announcement& heard) {
  const auto known = nodes_.find(id);
  const bool is_new = known == nodes_.end() || known->second.indirect;
  // An older announcement may arrive late on another route, so a node never goes back to starting.
  const bool was_starting = is_new || known->second.starting;
  nodes_[id] = {.name = heard.name,
                .heard = home_.now(),
                .protocol = heard.protocol,
                .starting = was_starting && heard.starting,
                .can_trace = heard.can_trace};
  update_node_count();
  if (!silence_timer_.pending()) home_.schedule(silence_timer_, kMaxSilence);
  if (is_new || (was_starting && !heard.starting)) notify(&RosterObserver::on_arrival, id);
  if (heard.newcomer) notify(&RosterObserver::on_rejoin, id);

  if (id != self_) {
    if (is_new) log::info("node joined", {{"node", id}, {"name", heard.name}});
    if (member_ && (is_new || heard.newcomer)) {
      // Every node is new to one that is starting, but that does not mean they missed anything.
      scope_.spawn(send(messenger, id, announcement(false, is_new && !starting_)));
    }
    // Both nodes were running, and at least one of them did not have the other on its roster.
    const bool were_apart = (is_new && !heard.newcomer) || heard.stranger;
    if (were_apart && home_.now() >= settled_at_) notify(&RosterObserver::on_messages_missed);
  } else if (heard.newcomer) {
    settled_at_ = home_.now() + kSettleTime;
    joined_.wake();
  } else if (is_new) {
    rejoin();
  }
}

void Roster::adopt(const NodeDescription::KnownNode& node) {
  if (!starting_ || nodes_.contains(node.id) || left_during_start_.contains(node.id)) return;
  const std::chrono::milliseconds silent{
      std::clamp<std::int64_t>(node.silent_ms, 0, kMaxSilence / std::chrono::milliseconds{1})};
  nodes_[node.id] = {.name = node.name, .heard = home_.now() - silent, .indirect = true};
  notify(&RosterObserver::on_arrival, node.id);
  update_node_count();
  home_.defer(silence_timer_);  // The added node may be the next to time out.
}

Async<EngineResult<Done>> Roster::finish_start() {
  starting_ = false;
  left_during_start_.clear();
  settled_at_ = home_.now();
  // Use the route of orders, so that a node which gets its own order back has also received this.
  auto sending = messengers_.front().send(home_, {}, announcement(false));
  co_return co_await sending;
}

void Roster::on_farewell(const std::string& id) {
  if (starting_) left_during_start_.insert(id);
  const auto found = nodes_.find(id);
  if (found == nodes_.end() || id == self_) return;
  log::info("node left", {{"node", id}, {"name", found->second.name}});
  nodes_.erase(found);
  update_node_count();
  notify(&RosterObserver::on_departure, id, Departure::farewell);
}

Envelope Roster::announcement(bool newcomer, bool stranger) const {
  return envelope_of(
      Announcement{name_, newcomer, stranger, kProtocolVersion, starting_, /*can_trace=*/true});
}

void Roster::send_to_all(const Envelope& envelope) {
  for (NodeMessenger& messenger : messengers_) scope_.spawn(send(messenger, {}, envelope));
}

// A failure needs no retry: the engine logs its own problems, and the next heartbeat follows soon.
Async<> Roster::send(NodeMessenger& messenger, std::string node, Envelope envelope) {
  const TimePoint start = home_.now();
  const bool to_all = node.empty();
  const EngineResult<Done> sent =
      co_await messenger.send(home_, std::move(node), std::move(envelope));
  if (!sent) log::debug("node announcement not sent", {{"error", sent.error().message}});
  if (sent && to_all && member_) notify(&RosterObserver::on_announced, start + kMaxSilence);
  co_return Done{};
}

void Roster::send_heartbeat() {
  home_.schedule(heartbeat_timer_, kAnnounceInterval);
  send_to_all(announcement(false));
}

void Roster::update_node_count() const { metrics::nodes.at().set(nodes_.size()); }

void Roster::drop_silent_nodes() {
  TimePoint next = TimePoint::max();
  for (auto entry = nodes_.begin(); entry != nodes_.end();) {
    if (const TimePoint deadline = entry->second.heard + kMaxSilence; deadline > home_.now()) {
      next = std::min(next, deadline);
      ++entry;
      continue;
    }
    const auto gone = nodes_.extract(entry++);
    update_node_count();
    if (member_) {
      log::warn(gone.key() == self_ ? "this node no longer hears its own announcements"
                                    : "node forgotten after 7 s of silence",
                {{"node", gone.key()}, {"name", gone.mapped().name}});
    }
    notify(&RosterObserver::on_departure, gone.key(), Departure::silence);
  }
  if (!nodes_.empty()) home_.schedule(silence_timer_, next);
}

}  // namespace gyre::cluster
