#include "server/cluster/roster.hpp"

#include <algorithm>
#include <utility>

#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"

namespace gyre::cluster {
namespace {

Envelope announcement_of(const std::string& name, bool newcomer) {
  return {.kind = std::string{Announcement::kKind}, .body = encode(Announcement{name, newcomer})};
}

}  // namespace

Async<EngineResult<Done>> Roster::join(std::string name) {
  name_ = std::move(name);
  member_ = true;
  home_.schedule(beat_, kAnnounceInterval);

  auto sending = link_.send(home_, {}, announcement_of(name_, true));
  EngineResult<Done> sent = co_await sending;
  if (!sent) co_return sent;
  if (cut_off()) co_await joined_.until(home_.now() + kMaxSilence);
  if (cut_off())
    co_return EngineError{"the broker does not deliver this node's own messages to it"};
  co_return Done{};
}

void Roster::rejoin() {
  if (!member_) return;
  nodes_[link_.self()] = {name_, home_.now()};
  show_size();
  if (!silence_.pending()) home_.schedule(silence_, kMaxSilence);
  settled_at_ = home_.now() + kSettleTime;
  announce({}, true);
  on_missed_();
}

void Roster::leave() {
  if (!std::exchange(member_, false)) return;
  beat_.cancel();
  jobs_.keep(send({}, {.kind = std::string{Farewell::kKind}}));
}

void Roster::on_announcement(const std::string& id, const Announcement& announcement) {
  const bool is_new = nodes_.insert_or_assign(id, Node{announcement.name, home_.now()}).second;
  show_size();
  if (!silence_.pending()) home_.schedule(silence_, kMaxSilence);

  if (id != link_.self()) {
    if (is_new) log::info("node joined", {{"node", id}, {"name", announcement.name}});
    if (is_new || announcement.newcomer) announce(id, false);
    // It has been running, and this node has gone ahead without it.
    if (is_new && !announcement.newcomer && home_.now() >= settled_at_) on_missed_();
  } else if (announcement.newcomer) {
    settled_at_ = home_.now() + kSettleTime;
    joined_.ring();
  } else if (is_new) {
    rejoin();
  }
}

void Roster::on_farewell(const std::string& id) {
  const auto found = nodes_.find(id);
  if (found == nodes_.end() || id == link_.self()) return;
  log::info("node left", {{"node", id}, {"name", found->second.name}});
  nodes_.erase(found);
  show_size();
  on_departure_(id, Departure::farewell);
}

void Roster::announce(const std::string& node, bool newcomer) {
  if (member_) jobs_.keep(send(node, announcement_of(name_, newcomer)));
}

// The engine logs its own trouble, and the next beat makes up for what is lost.
Async<> Roster::send(std::string node, Envelope envelope) {
  auto sending = link_.send(home_, std::move(node), std::move(envelope));
  const EngineResult<Done> sent = co_await sending;
  if (!sent) log::debug("node announcement not sent", {{"error", sent.error().message}});
  co_return Done{};
}

void Roster::beat() {
  home_.schedule(beat_, kAnnounceInterval);
  announce({}, false);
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
      log::warn(gone.key() == link_.self() ? "this node no longer hears its own announcements"
                                           : "node forgotten after 7 s of silence",
                {{"node", gone.key()}, {"name", gone.mapped().name}});
    }
    on_departure_(gone.key(), Departure::silence);
  }
  if (!nodes_.empty()) home_.schedule(silence_, next);
}

}  // namespace gyre::cluster
