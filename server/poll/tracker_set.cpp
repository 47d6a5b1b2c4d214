#include "server/poll/tracker_set.hpp"

#include <algorithm>
#include <chrono>
#include <string>

namespace gyre {

Tracker& TrackerSet::find_or_add(std::string_view key) {
  if (const auto found = trackers_.find(key); found != trackers_.end()) return found->second;
  const auto entry = index_.find_or_add(key);
  Tracker& added = trackers_.emplace(entry->first, Tracker{this, entry}).first->second;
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

void TrackerSet::deliver(Tracker& tracker, const KeyUpdate& update) {
  if (!tracker.is_started || !is_live()) return;
  const proto::Publication& publication = *update.whole->event.publication;
  if (publication.removed) {
    subscriber_->replay(*update.whole);
    return untrack(publication.key);
  }
  if (tracker.version >= publication.version) return;
  const bool takes_delta = update.delta && tracker.has_delta_base &&
                           tracker.version == update.base_version && subscriber_->gets_deltas();
  subscriber_->replay(takes_delta ? *update.delta : *update.whole);
  tracker.version = publication.version;
  tracker.has_delta_base = !publication.data->empty();
}

void TrackerSet::check_epoch(std::uint64_t number) {
  if (is_live() && size() > 0 && epoch_ != number)
    subscriber_->fail(Subscriber::Fault::insufficient_state);
}

void TrackerSet::end() {
  subscriber_ = nullptr;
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
