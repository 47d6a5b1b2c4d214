#include "server/cluster/roster.hpp"

#include <algorithm>
#include <utility>

#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"

namespace gyre::cluster {

Async<EngineResult<Done>> Roster::join(std::string name) {
  name_ = std::move(name);
  member_ = true;
  home_.schedule(beat_, kAnnounceInterval);

  const TimePoint start = home_.now();
  for (Link& link : links_) {
    auto sending = link.send(home_, {}, announcement(true));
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
  show_size();
  if (!silence_.pending()) home_.schedule(silence_, kMaxSilence);
  settled_at_ = home_.now() + kSettleTime;
  send_to_all(announcement(true));
  notify(&RosterObserver::on_missed);
}

void Roster::leave() {
  if (!std::exchange(member_, false)) return;
  beat_.cancel();
  send_to_all({.kind = std::string{Farewell::kKind}});
}

void Roster::on_announcement(Link& link, const std::string& id, const Announcement& heard) {
  const auto known = nodes_.find(id);
  const bool is_new = known == nodes_.end() || known->second.second_hand;
  // An earlier announcement may come late by another route, so a node never goes back to starting.
  const bool was_starting = is_new || known->second.starting;
  nodes_[id] = {heard.name, home_.now(), heard.protocol, was_starting && heard.starting};
  show_size();
  if (!silence_.pending()) home_.schedule(silence_, kMaxSilence);
  if (is_new || (was_starting && !heard.starting)) notify(&RosterObserver::on_arrival, id);
  if (heard.newcomer) notify(&RosterObserver::on_rejoin, id);

  if (id != self_) {
    if (is_new) log::info("node joined", {{"node", id}, {"name", heard.name}});
    if (member_ && (is_new || heard.newcomer)) {
      // All nodes are new to one that is starting, and that does not mean they have missed
      // anything.
      jobs_.keep(send(link, id, announcement(false, is_new && !starting_)));
    }
    // Both nodes have been running, and one of them has gone ahead without the other.
    const bool were_apart = (is_new && !heard.newcomer) || heard.stranger;
    if (were_apart && home_.now() >= settled_at_) notify(&RosterObserver::on_missed);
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
  nodes_[node.id] = {.name = node.name, .heard = home_.now() - silent, .second_hand = true};
  notify(&RosterObserver::on_arrival, node.id);
  show_size();
  home_.defer(silence_);  // It may be the next to be forgotten.
}

Async<EngineResult<Done>> Roster::finish_start() {
  starting_ = false;
  left_during_start_.clear();
  settled_at_ = home_.now();
  // By the route of orders: whoever then hears its own order come back has heard this before.
  auto sending = links_.front().send(home_, {}, announcement(false));
  co_return co_await sending;
}

void Roster::on_farewell(const std::string& id) {
  if (starting_) left_during_start_.insert(id);
  const auto found = nodes_.find(id);
  if (found == nodes_.end() || id == self_) return;
  log::info("node left", {{"node", id}, {"name", found->second.name}});
  nodes_.erase(found);
  show_size();
  notify(&RosterObserver::on_departure, id, Departure::farewell);
}

Envelope Roster::announcement(bool newcomer, bool stranger) const {
  return {.kind = std::string{Announcement::kKind},
          .body = encode(Announcement{name_, newcomer, stranger, kProtocolVersion, starting_})};
}

void Roster::send_to_all(const Envelope& envelope) {
  for (Link& link : links_) jobs_.keep(send(link, {}, envelope));
}

// The engine logs its own trouble, and the next beat makes up for what is lost.
Async<> Roster::send(Link& link, std::string node, Envelope envelope) {
  const TimePoint start = home_.now();
  const bool to_all = node.empty();
  auto sending = link.send(home_, std::move(node), std::move(envelope));
  const EngineResult<Done> sent = co_await sending;
  if (!sent) log::debug("node announcement not sent", {{"error", sent.error().message}});
  if (sent && to_all && member_) notify(&RosterObserver::on_announced, start + kMaxSilence);
  co_return Done{};
}

void Roster::beat() {
  home_.schedule(beat_, kAnnounceInterval);
  send_to_all(announcement(false));
}

void Roster::show_size() const { metrics::nodes.at().set(nodes_.size()); }

void Roster::forget_the_silent() {
  TimePoint next = TimePoint::max();
  for (auto entry = nodes_.begin(); entry != nodes_.end();) {
    if (const TimePoint deadline = entry->second.heard + kMaxSilence; deadline > home_.now()) {
      next = std::min(next, deadline);
      ++entry;
      continue;
    }
    const auto gone = nodes_.extract(entry++);
    show_size();
    if (member_) {
      log::warn(gone.key() == self_ ? "this node no longer hears its own announcements"
                                    : "node forgotten after 7 s of silence",
                {{"node", gone.key()}, {"name", gone.mapped().name}});
    }
    notify(&RosterObserver::on_departure, gone.key(), Departure::silence);
  }
  if (!nodes_.empty()) home_.schedule(silence_, next);
}

}  // namespace gyre::cluster
