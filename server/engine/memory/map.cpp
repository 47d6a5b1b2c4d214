#include "server/engine/memory/map.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace gyre {
namespace {

std::size_t overhead_of(const proto::StringMap& tags) {
  constexpr std::size_t kNodeBytes = 112;
  return kNodeBytes * tags.size();
}

std::size_t memory_of_change(const proto::Publication& change) {
  constexpr std::size_t kOverhead = 160;  // Reference counts, the data's block, the allocator.
  return sizeof change + kOverhead + change.content_bytes() + overhead_of(*change.tags) +
         (change.previous_tags ? overhead_of(**change.previous_tags) : 0);
}

std::size_t memory_of_entry(const proto::Publication& entry, std::string_view version_epoch) {
  constexpr std::size_t kNodeBytes = sizeof(MemoryMap::State::value_type) + 48;
  return kNodeBytes + entry.key.size() + version_epoch.size() + memory_of_change(entry);
}

// The state shares the publication with the change if it can.
SharedPublication entry_made_by(const SharedPublication& change) {
  if (!change->previous_tags) return change;
  auto entry = std::make_shared<proto::Publication>(*change);
  entry->previous_tags.reset();
  return entry;
}

}  // namespace

TimePoint deadline_after(TimePoint now, std::chrono::milliseconds ttl) {
  return now + std::min<std::chrono::milliseconds>(ttl, capped_ttl(std::chrono::seconds::max()));
}

MemoryMap::Entry* MemoryMap::find(std::string_view key) {
  const auto found = state_.find(key);
  return found == state_.end() ? nullptr : &found->second;
}

std::ptrdiff_t MemoryMap::growth_by(const proto::Publication& change, const Entry* existing,
                                    const MapWriteOptions& options, const MapRules& rules) const {
  const bool keeps_version = existing != nullptr && options.version == 0;
  std::size_t added =
      memory_of_entry(change, keeps_version ? existing->version.epoch : options.version_epoch);
  std::size_t freed =
      existing != nullptr ? memory_of_entry(*existing->publication, existing->version.epoch) : 0;
  if (rules.has_stream()) {
    added += memory_of_change(change);
    if (existing != nullptr && existing->publication->tags != change.tags) {
      const proto::StringMap& previous_tags = *existing->publication->tags;
      added += proto::bytes_in(previous_tags) + overhead_of(previous_tags);
    }
    if (changes_.size() >= rules.stream_size) {
      freed += memory_of_change(*changes_.front().publication);
    }
  }
  return static_cast<std::ptrdiff_t>(added) - static_cast<std::ptrdiff_t>(freed);
}

SharedPublication MemoryMap::apply(proto::Publication change, Entry* existing,
                                   const MapWriteOptions& options, const MapRules& rules,
                                   TimePoint now, std::int64_t unix_ms) {
  rules_ = rules;
  if (change.removed) change = removal_of(*existing->publication, std::move(change.tags));
  if (existing != nullptr) note_previous_tags(change, *existing->publication);
  if (rules.has_stream()) {
    ++top_.offset;
    place_in_stream(change, top_);
  }
  const MapEntry stored{std::make_shared<const proto::Publication>(std::move(change)), unix_ms};
  const std::string& key = stored.publication->key;
  if (rules.has_stream()) keep_change(stored, now);

  if (existing != nullptr) {
    content_bytes_ -= existing->publication->content_bytes();
    state_memory_ -= memory_of_entry(*existing->publication, existing->version.epoch);
    by_renewal_.erase(by_renewal_.iterator_to(*existing));
  }
  if (stored.publication->removed) {
    state_.erase(key);
    return stored.publication;
  }

  Entry& entry = existing != nullptr ? *existing : state_[key];
  static_cast<MapEntry&>(entry) = {entry_made_by(stored.publication), unix_ms};
  entry.version.advance(options.version, options.version_epoch);
  entry.renewed_at = now;
  by_renewal_.push_back(entry);
  content_bytes_ += entry.publication->content_bytes();
  state_memory_ += memory_of_entry(*entry.publication, entry.version.epoch);
  return stored.publication;
}

void MemoryMap::renew(Entry& entry, const MapRules& rules, TimePoint now) {
  rules_ = rules;
  entry.renewed_at = now;
  by_renewal_.splice(by_renewal_.end(), by_renewal_, by_renewal_.iterator_to(entry));
}

void MemoryMap::keep_change(MapEntry change, TimePoint now) {
  while (changes_.size() >= rules_.stream_size) {
    changes_memory_ -= memory_of_change(*changes_.front().publication);
    changes_.pop_front();
  }
  changes_memory_ += memory_of_change(*change.publication);
  changes_.push_back(std::move(change));
  changes_expiry_ = deadline_after(now, rules_.stream_ttl);
}

MapPage MemoryMap::read(const MapStateQuery& query) const {
  MapPage page{.top = top_, .key_count = state_.size()};
  if (!query.key.empty()) {
    const auto found = state_.find(query.key);
    if (found != state_.end()) page.entries.push_back(found->second);
    return page;
  }
  auto next = state_.upper_bound(query.cursor);
  for (MapPageRoom room{query.size}; next != state_.end() && !room.is_full(); ++next) {
    room.take(page.entries.emplace_back(next->second));
  }
  if (next != state_.end() && !page.entries.empty()) {
    page.next = page.entries.back().publication->key;
  }
  return page;
}

MapPage MemoryMap::read(const MapChangesQuery& query) const {
  MapPage page{.top = top_};
  const std::uint64_t trimmed = top_.offset - changes_.size();
  const OffsetRange range = select_changes(query, top_.offset, trimmed);
  MapPageRoom room{query.size};
  for (std::uint64_t count = 0; count < range.size() && !room.is_full(); ++count) {
    const std::uint64_t offset = query.reverse ? range.through - count : range.after + count + 1;
    room.take(page.entries.emplace_back(changes_[offset - trimmed - 1]));
  }
  return page;
}

TimePoint MemoryMap::next_key_expiry() const {
  if (state_.empty() || rules_.is_persistent()) return TimePoint::max();
  return deadline_after(by_renewal_.front().renewed_at, rules_.key_ttl);
}

MemoryMap::State MemoryMap::take_state() {
  by_renewal_.clear();
  content_bytes_ = 0;
  state_memory_ = 0;
  return std::exchange(state_, {});
}

MemoryMap::Changes MemoryMap::take_changes() {
  changes_memory_ = 0;
  return std::exchange(changes_, {});
}

}  // namespace gyre
