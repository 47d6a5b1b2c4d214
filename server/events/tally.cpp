#include "server/events/tally.hpp"

#include <cassert>
#include <iterator>
#include <utility>

namespace gyre::events {

void Tally::add(const std::string& subject) {
  if (++counts_[subject] > 1) return;
  const bool was_waiting = index_.contains(subject);
  Waiting& change = note(subject);
  change.arrived = true;
  if (!was_waiting) change.unknown_to_store = true;
}

bool Tally::remove(const std::string& subject) {
  const auto count = counts_.find(subject);
  assert(count != counts_.end());
  if (--count->second > 0) return true;
  counts_.erase(count);
  if (!note(subject).unknown_to_store || waiting_.size() <= kMaxWaiting) return true;
  waiting_.erase(index_.extract(subject).mapped());
  return false;
}

std::vector<Tally::Change> Tally::take(std::size_t limit) {
  if (resend_from_) {
    auto entry = counts_.lower_bound(*resend_from_);
    for (std::size_t i = 0; i < limit && entry != counts_.end(); ++i) note(entry++->first);
    resend_from_ = entry == counts_.end() ? std::nullopt : std::optional{entry->first};
  }

  std::vector<Change> changes;
  for (; changes.size() < limit && !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    index_.erase(first.subject);
    const bool held = counts_.contains(first.subject);
    changes.push_back({std::move(first.subject), first.arrived, held});
  }
  return changes;
}

// At the front, so that an outage makes the store's word doubtful on one report's worth only.
void Tally::put_back(const std::vector<Change>& changes) {
  const auto others = waiting_.begin();
  for (const Change& change : changes) {
    const bool was_waiting = index_.contains(change.subject);
    Waiting& again = note(change.subject);
    again.arrived = again.arrived || change.arrived;
    again.unknown_to_store = false;
    if (!was_waiting) waiting_.splice(others, waiting_, std::prev(waiting_.end()));
  }
}

Tally::Waiting& Tally::note(const std::string& subject) {
  if (const auto found = index_.find(subject); found != index_.end()) return *found->second;
  const auto added = waiting_.insert(waiting_.end(), {subject});
  index_.emplace(added->subject, added);
  return *added;
}

}  // namespace gyre::events
