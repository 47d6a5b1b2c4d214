#include "server/poll/tracker_set.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "server/hub/conflater.hpp"
#include "server/metrics/series.hpp"

namespace gyre {
namespace {

const proto::Publication& publication_of(const KeyUpdate& update) {
  return *update.whole->event.publication;
}

bool is_news(const Tracker& tracker, const proto::Publication& publication) {
  return publication.removed || publication.version > tracker.version;
}

}  // namespace

TrackerSet::TrackerSet(TrackerIndex& index, Subscriber& subscriber, Writer& writer,
                       Duration extra_delay)
    : index_{index},
      loop_{subscriber.loop()},
      subscriber_{&subscriber},
      writer_{writer},
      extra_delay_{extra_delay} {
  writer_.add_paced_producer(unblocked_waker());
}

Tracker& TrackerSet::find_or_add(std::string_view key) {
  if (const auto found = trackers_.find(key); found != trackers_.end()) return found->second;
  const auto entry = index_.find_or_add(key);
  Tracker& added = trackers_.emplace(entry->first, Tracker{{}, this, entry}).first->second;
  index_.add(added);
  return added;
}

void TrackerSet::reserve(std::string_view key, std::int64_t expire_at) {
  set_expiry(find_or_add(key), expire_at);
}

void TrackerSet::track(std::string_view key, std::uint64_t version, std::int64_t expire_at) {
  Tracker& tracker = find_or_add(key);
  tracker.version = version;
  tracker.is_started = true;
  tracker.has_delta_base = false;
  set_expiry(tracker, expire_at);
  index_.claim_version(tracker);
}

void TrackerSet::untrack(std::string_view key) {
  const auto found = trackers_.find(key);
  if (found == trackers_.end()) return;
  index_.remove(found->second);
  trackers_.erase(found);
}

void TrackerSet::deliver(Tracker& tracker, OfferedUpdate& offered) {
  if (!tracker.is_started || !is_live()) return;
  const proto::Publication& publication = publication_of(offered.update());
  if (!is_news(tracker, publication)) return;
  if (tracker.held) {
    // A removal ends the tracking, so nothing replaces it. A copy of the held version does replace
    // it, so that all who wait for a key share one.
    const proto::Publication& held = publication_of(tracker.held->update());
    if (held.removed || (!publication.removed && publication.version < held.version)) return;
    if (publication.version != held.version) metrics::skipped_publications.at().add();
  }

  // If there is no memory to hold it, it is pushed, and the writer's own limit applies.
  const bool is_behind = writer_.blocked() || !waiting_.empty();
  tracker.held = is_behind ? offered.hold() : nullptr;
  if (!tracker.held) return push(tracker, offered.update());
  if (!tracker.is_linked()) waiting_.push_back(tracker);
}

void TrackerSet::push(Tracker& tracker, const KeyUpdate& update) {
  tracker.unlink();
  const proto::Publication& publication = publication_of(update);
  if (publication.removed) {
    subscriber_->replay(*update.whole);
    untrack(publication.key);
  } else {
    const bool takes_delta = update.delta && tracker.has_delta_base &&
                             tracker.version == update.base_version && subscriber_->gets_deltas();
    subscriber_->replay(takes_delta ? *update.delta : *update.whole);
    tracker.version = publication.version;
    tracker.has_delta_base = !publication.data->empty();
  }
  flush_if_enough_queued(writer_);
}

void TrackerSet::push_held() {
  pushing_held_.cancel();
  while (!waiting_.empty() && is_live() && !writer_.blocked()) {
    Tracker& tracker = waiting_.front();
    waiting_.pop_front();
    const std::shared_ptr<const HeldUpdate> held = std::exchange(tracker.held, nullptr);
    // The client may have tracked the key again meanwhile, at a higher version.
    if (is_news(tracker, publication_of(held->update()))) push(tracker, held->update());
    if (loop_.slice_is_over()) return loop_.enqueue(Work::fan_out, pushing_held_);
  }
}

void TrackerSet::check_epoch(std::uint64_t number) {
  if (is_live() && size() > 0 && epoch_ != number)
    subscriber_->fail(Subscriber::Fault::insufficient_state);
}

void TrackerSet::end() {
  subscriber_ = nullptr;
  writer_.remove_paced_producer(unblocked_waker());
  pushing_held_.cancel();
  expiry_.cancel();
  dropping_expired_ = {};
}

void TrackerSet::set_expiry(Tracker& tracker, std::int64_t expire_at) {
  tracker.expire_at = expire_at;
  if (expire_at == 0 || (earliest_expiry_ && *earliest_expiry_ <= expire_at)) return;
  earliest_expiry_ = expire_at;
  // The wall clock may be set meanwhile, so a far time is approached in steps.
  loop_.schedule(expiry_, std::min<Duration>(time_until_dropped(expire_at), std::chrono::hours{1}));
}

// The result is cut to a day plus the extra delay, so that it cannot overflow.
Duration TrackerSet::time_until_dropped(std::int64_t expire_at) const {
  constexpr std::int64_t kDaySeconds = 86'400;
  const std::chrono::seconds expiry{
      std::min(expire_at, loop_.clock().unix_seconds() + kDaySeconds)};
  return expiry - std::chrono::milliseconds{loop_.clock().unix_millis()} + extra_delay_;
}

// A pass that is under way may have gone past the key that is now due, so this starts afresh.
void TrackerSet::on_expiry() {
  earliest_expiry_.reset();
  dropping_expired_ = drop_expired();
}

// Keys come and go between the steps, so this keeps its place by name.
Async<> TrackerSet::drop_expired() {
  for (std::string last;;) {
    co_await MaybeYield{loop_, Work::maintenance};
    const auto next = trackers_.upper_bound(last);
    if (next == trackers_.end()) break;
    last = next->first;
    const std::int64_t expire_at = next->second.expire_at;
    if (expire_at != 0 && time_until_dropped(expire_at) <= Duration::zero()) {
      untrack(last);
    } else {
      set_expiry(next->second, expire_at);
    }
  }
  co_return Done{};
}

}  // namespace gyre
