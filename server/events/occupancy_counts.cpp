#include "server/events/occupancy_counts.hpp"

#include <cassert>
#include <iterator>
#include <utility>

namespace gyre::events {

void OccupancyCounts::add(const std::string& subject) {
  if (++counts_[subject] > 1) return;
  const bool was_waiting = index_.contains(subject);
  PendingChange& change = find_or_queue(subject);
  change.arrived = true;
  if (!was_waiting) change.unknown_to_store = true;
}

bool OccupancyCounts::remove(const std::string& subject) {
  const auto count = counts_.find(subject);
  assert(count != counts_.end());
  if (--count->second > 0) return true;
  counts_.erase(count);
  if (!find_or_queue(subject).unknown_to_store || waiting_.size() <= kMaxWaiting) return true;
  waiting_.erase(index_.extract(subject).mapped());
  return false;
}

std::vector<OccupancyCounts::Change> OccupancyCounts::take(std::size_t limit) {
  if (resend_from_) {
    auto entry = counts_.lower_bound(*resend_from_);
    for (std::size_t i = 0; i < limit && entry != counts_.end(); ++i) find_or_queue(entry++->first);
    resend_from_ = entry == counts_.end() ? std::nullopt : std::optional{entry->first};
  }

  std::vector<Change> changes;
  for (; changes.size() < limit && !waiting_.empty(); waiting_.pop_front()) {
    PendingChange& first = waiting_.front();
    index_.erase(first.subject);
    const bool held = counts_.contains(first.subject);
    changes.push_back({std::move(first.subject), first.arrived, held});
  }
  return changes;
}

// They go to the front, so that the next report repeats them. Then an outage leaves the store's
// state unknown for only one report's worth of subjects.
void OccupancyCounts::put_back(const std::vector<Change>& changes) {
  const auto others = waiting_.begin();
  for (const Change& change : changes) {
    const bool was_waiting = index_.contains(change.subject);
    PendingChange& again = find_or_queue(change.subject);
    again.arrived = again.arrived || change.arrived;
    again.unknown_to_store = false;
    if (!was_waiting) waiting_.splice(others, waiting_, std::prev(waiting_.end()));
  }
}

OccupancyCounts::PendingChange& OccupancyCounts::find_or_queue(const std::string& subject) {
  if (const auto found = index_.find(subject); found != index_.end()) return *found->second;
  const auto added = waiting_.insert(waiting_.end(), {subject});
  index_.emplace(added->subject, added);
  return *added;
}

}  // namespace gyre::events
