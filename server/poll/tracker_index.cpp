#include "server/poll/tracker_index.hpp"

#include <algorithm>
#include <utility>

namespace gyre {
namespace {

constexpr std::size_t kBytesPerTracker = 144;

// A key has an entry here and one on the home loop.
std::size_t bytes_of_key(std::string_view key) { return 320 + 2 * key.size(); }

}  // namespace

std::size_t TrackerIndex::max_bytes_for(std::string_view key) {
  return kBytesPerTracker + bytes_of_key(key);
}

TrackerIndex::Keys::iterator TrackerIndex::find_or_add(std::string_view key) {
  const auto found = keys_.lower_bound(key);
  if (found != keys_.end() && found->first == key) return found;
  memory_.add(bytes_of_key(key));
  return keys_.emplace_hint(found, key, Key{});
}

void TrackerIndex::add(Tracker& tracker) {
  std::vector<Tracker*>& trackers = tracker.key->second.trackers;
  tracker.place = static_cast<std::uint32_t>(trackers.size());
  trackers.push_back(&tracker);
  memory_.add(kBytesPerTracker);
  if (trackers.size() == 1) queue(tracker.key);
}

void TrackerIndex::remove(Tracker& tracker) {
  std::vector<Tracker*>& trackers = tracker.key->second.trackers;
  trackers.back()->place = tracker.place;
  trackers[tracker.place] = trackers.back();
  trackers.pop_back();
  if (trackers.capacity() > 4 * trackers.size()) trackers.shrink_to_fit();
  memory_.remove(kBytesPerTracker);
  if (trackers.empty()) queue(tracker.key);
}

void TrackerIndex::claim_version(const Tracker& tracker) {
  std::optional<std::uint64_t>& lowest = tracker.key->second.lowest_version;
  lowest = std::min(lowest.value_or(tracker.version), tracker.version);
  queue(tracker.key);
}

std::span<Tracker* const> TrackerIndex::trackers_of(std::string_view key) const {
  const auto found = keys_.find(key);
  if (found == keys_.end()) return {};
  return found->second.trackers;
}

void TrackerIndex::queue(Keys::iterator entry) {
  if (std::exchange(entry->second.is_queued, true)) return;
  queue_.push_back(entry);
  ++queued_total_;
  on_queued_();
}

KeyReport TrackerIndex::take_report() {
  const Keys::iterator entry = queue_.front();
  queue_.pop_front();
  Key& key = entry->second;
  key.is_queued = false;
  KeyReport report{entry->first, !key.trackers.empty(), std::exchange(key.lowest_version, {})};
  if (!report.is_tracked) {
    memory_.remove(bytes_of_key(report.key));
    keys_.erase(entry);
  }
  return report;
}

}  // namespace gyre
