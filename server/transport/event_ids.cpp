#include "server/transport/event_ids.hpp"

#include <algorithm>
#include <utility>

#include "proto/server_sent_event.hpp"

namespace gyre {

std::vector<std::string>::iterator EventIds::place_of(std::string_view key) {
  return std::ranges::lower_bound(entries_, key, {}, proto::key_of_entry);
}

void EventIds::add(const proto::EventIdEntry& entry) {
  const auto place = place_of(entry.key);
  if (place != entries_.end() && place->starts_with(entry.key)) return;
  entries_.insert(place, proto::format_entry(entry));
  if (entry.is_final) ++final_count_;
  has_new_entry_ = true;
}

void EventIds::keep_only(const std::function<bool(std::string_view)>& is_wanted) {
  std::erase_if(entries_,
                [&](const auto& entry) { return !is_wanted(proto::key_of_entry(entry)); });
  final_count_ = static_cast<std::size_t>(std::ranges::count_if(entries_, proto::is_final_entry));
}

// A packet's events belong to one channel. If any has an id the last does, and only it may be
// final.
bool EventIds::pass_unchanged(std::string_view events) {
  if (has_new_entry_ || has_ended_) return false;
  const std::string_view id = proto::split_last_id(events).id;
  if (id.empty()) return true;
  if (entries_.size() != 1 || !id.starts_with(proto::key_of_entry(entries_.front())) ||
      proto::is_final_entry(id)) {
    return false;
  }
  entries_.front() = id;
  return true;
}

void EventIds::append_id(std::string_view own_id, std::string& out) {
  const bool is_closed = own_id == proto::kClosedEventId;
  const bool has_changed = is_closed || (!own_id.empty() && update(own_id));
  if (!std::exchange(has_new_entry_, false) && !has_changed) return;

  out += proto::kEventIdField;
  if (is_closed || final_count_ == entries_.size()) {
    out += is_closed ? proto::kClosedEventId : proto::kEndEventId;
    has_ended_ = true;
    on_end_();
  } else {
    const std::size_t start = out.size();
    for (const std::string& entry : entries_) {
      if (out.size() - start + entry.size() >= proto::kMaxEventIdBytes) break;
      if (out.size() > start) out += proto::kEventIdSeparator;
      out += entry;
    }
  }
  out += '\n';
}

// Returns false if the entry's channel is not in the id.
bool EventIds::update(std::string_view entry) {
  const std::string_view key = proto::key_of_entry(entry);
  const auto kept = place_of(key);
  if (kept == entries_.end() || !kept->starts_with(key)) return false;
  if (!proto::is_final_entry(entry) && !proto::is_final_entry(*kept)) {
    *kept = entry;
    return true;
  }

  // A channel stays final, and a final publication that is not in history leaves its position.
  proto::EventIdEntry merged = *proto::parse_entry(*kept);
  const proto::StreamPosition position = proto::parse_entry(entry)->position;
  if (!position.epoch.empty()) merged.position = position;
  if (!std::exchange(merged.is_final, true)) ++final_count_;
  *kept = proto::format_entry(merged);
  return true;
}

}  // namespace gyre
