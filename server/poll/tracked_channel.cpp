#include "server/poll/tracked_channel.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/poll/shared_polls.hpp"

namespace gyre {
namespace {

// The home loop applies a message in one step.
constexpr std::size_t kMaxReportsInMessage = 128;

// Reading the clock costs about as much as a visit to a tracker, so it is not read for each.
constexpr std::size_t kVisitsPerClockCheck = 8;

}  // namespace

TrackedChannel::TrackedChannel(SharedPolls& polls, Loop& loop, std::string name,
                               PollSettings settings)
    : polls_{polls},
      loop_{loop},
      name_{std::move(name)},
      settings_{std::move(settings)},
      index_{polls.key_memory(), Waker::to<&TrackedChannel::schedule_reports>(*this)} {
  schedule_reports();
}

std::shared_ptr<TrackerSet> TrackedChannel::add(Subscriber& subscriber, Writer& writer,
                                                Duration extra_delay) {
  auto set = std::make_shared<TrackerSet>(index_, subscriber, writer, extra_delay);
  sets_.push_back(*set);
  return set;
}

void TrackedChannel::remove(std::shared_ptr<TrackerSet> set) {
  set->end();
  set->unlink();
  ended_sets_.push_back(std::move(set));
  if (!dropping_.pending()) loop_.enqueue(Work::close, dropping_);
}

void TrackedChannel::drop_ended_sets() {
  do {
    TrackerSet& set = *ended_sets_.front();
    set.size() > 0 ? set.drop_one() : ended_sets_.pop_front();
  } while (!ended_sets_.empty() && !loop_.slice_is_over());
  ended_sets_.empty() ? schedule_reports() : loop_.enqueue(Work::close, dropping_);
}

Future<Done> TrackedChannel::reported() {
  Future<Done> future{loop_};
  if (epoch_ && !awaits_home_ && index_.queued() == 0) {
    future.completion()(Done{});
  } else {
    waiters_.push_back({index_.queued_total(), future.completion()});
  }
  return future;
}

void TrackedChannel::schedule_reports() {
  if (!awaits_home_ && !reporting_.pending()) loop_.enqueue(Work::query, reporting_);
}

// With nothing left to report or to do, this destroys the channel.
void TrackedChannel::send_reports() {
  if (epoch_ && index_.queued() == 0) {
    const bool has_sets = !sets_.empty() || !unchecked_sets_.empty() || !ended_sets_.empty();
    if (!has_sets && batches_.empty()) polls_.remove(*this);
    return;
  }
  std::vector<KeyReport> reports(std::min(index_.queued(), kMaxReportsInMessage));
  for (KeyReport& report : reports) report = index_.take_report();
  sent_reports_ += reports.size();
  awaits_home_ = true;
  polls_.send_to_home(*this, std::move(reports));
}

void TrackedChannel::on_reports_taken(const PollEpoch& epoch) {
  if (!epoch_) epoch_ = epoch;  // A later one comes in a batch, in order with the updates.
  awaits_home_ = false;
  for (; !waiters_.empty() && waiters_.front().reports <= sent_reports_; waiters_.pop_front())
    waiters_.front().done(Done{});
  schedule_reports();
}

void TrackedChannel::on_updates(UpdateBatch batch, Completion<Done> delivered) {
  if (!epoch_) return delivered(Done{});  // It was meant for an earlier channel of this name.
  batches_.push_back({std::move(batch), std::move(delivered)});
  if (!delivering_.pending()) loop_.enqueue(Work::fan_out, delivering_);
}

void TrackedChannel::deliver_batches() {
  PendingBatch& pending = batches_.front();
  if (check_epochs(pending.batch.epoch) && deliver_updates(pending)) {
    pending.delivered(Done{});
    batches_.pop_front();
  }
  if (!batches_.empty()) return loop_.enqueue(Work::fan_out, delivering_);
  if (sets_.empty()) schedule_reports();
}

// This function and the next return false if the time slice has ended before they were done.
bool TrackedChannel::check_epochs(const PollEpoch& epoch) {
  if (epoch.number > epoch_->number) {
    epoch_ = epoch;
    unchecked_sets_.splice(unchecked_sets_.end(), sets_);
  }
  while (!unchecked_sets_.empty()) {
    sets_.splice(sets_.end(), unchecked_sets_, unchecked_sets_.begin());
    sets_.back().check_epoch(epoch.number);
    if (loop_.slice_is_over()) return false;
  }
  return true;
}

bool TrackedChannel::deliver_updates(PendingBatch& pending) {
  const std::vector<KeyUpdate>& updates = pending.batch.updates;
  for (std::size_t visits = 0; pending.next_update < updates.size(); ++pending.next_update) {
    const KeyUpdate& update = updates[pending.next_update];
    const std::string& key = update.whole->event.publication->key;
    std::span<Tracker* const> trackers = index_.trackers_of(key);
    const FlushPass::BulkScope bulk{loop_.flushes(), loop_.flushes().is_bulk(trackers.size())};
    OfferedUpdate& offered =
        pending.offered ? *pending.offered : pending.offered.emplace(update, polls_.held_memory());
    std::size_t& left = pending.trackers_left;
    for (left = std::min(left, trackers.size()); left > 0; --left) {
      if (++visits % kVisitsPerClockCheck == 0 && loop_.slice_is_over()) return false;
      Tracker& tracker = *trackers[left - 1];
      tracker.set->deliver(tracker, offered);
      if (update.whole->event.publication->removed) trackers = index_.trackers_of(key);
    }
    left = std::numeric_limits<std::size_t>::max();
    pending.offered.reset();
  }
  return true;
}

}  // namespace gyre
