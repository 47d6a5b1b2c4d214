#include "server/engine/stream_table.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace gyre {
namespace {

// A stream with no publications and no name, with its places in the tables.
constexpr std::size_t kBareStreamBytes = 384;

}  // namespace

MemoryStream::Publications StreamTable::take_publications(std::string_view channel) {
  const auto found = slots_.find(channel);
  if (found == slots_.end()) return MemoryStream::Publications{};
  MemoryStream::Publications taken = found->second.stream.take_publications();
  recount(found->second);
  return taken;
}

std::size_t StreamTable::expire(TimePoint now, std::size_t budget,
                                std::vector<MemoryStream::Publications>& expired) {
  std::size_t spent = 0;
  while (spent < budget && !agenda_.empty() && agenda_.begin()->first <= now) {
    Slot& slot = slots_.find(agenda_.begin()->second)->second;
    ++spent;
    if (slot.stream.next_deadline() <= now) {
      spent += expired.emplace_back(slot.stream.take_publications()).size();
      recount(slot);
    }
    if (slot.stream.ends() <= now) {
      erase(slot);
    } else {
      reschedule(slot);
    }
  }
  return spent;
}

TimePoint StreamTable::stalest_publish() const {
  return by_publish_.empty() ? TimePoint::max() : by_publish_.front().published;
}

void StreamTable::evict_publications(std::size_t bytes, std::vector<SharedPublication>& evicted) {
  if (by_publish_.empty()) return;
  Slot& slot = by_publish_.front();
  const std::size_t kept = slot.stream.bytes() - std::min(bytes, slot.stream.bytes());
  while (slot.stream.bytes() > kept) evicted.push_back(slot.stream.take_oldest());
  recount(slot);
}

TimePoint StreamTable::stalest_use() const {
  return by_use_.empty() ? TimePoint::max() : by_use_.front().used;
}

bool StreamTable::evict_stream(std::vector<SharedPublication>& evicted) {
  if (by_use_.empty()) return false;
  Slot& slot = by_use_.front();
  std::ranges::move(slot.stream.take_publications(), std::back_inserter(evicted));
  erase(slot);
  return true;
}

StreamTable::Slot& StreamTable::find_or_create(std::string_view channel, TimePoint now) {
  const auto found = slots_.find(channel);
  if (found == slots_.end()) {
    auto& [name, slot] = *slots_.try_emplace(std::string{channel}).first;
    slot.entry = agenda_.emplace_hint(agenda_.end(), TimePoint::max(), name);
    stream_bytes_ += kBareStreamBytes + name.size();
    return slot;
  }

  // expire() may not have come round yet.
  MemoryStream& stream = found->second.stream;
  if (stream.ends() <= now) {
    stream = MemoryStream{};
  } else if (stream.next_deadline() <= now) {
    stream.take_publications();
  }
  return found->second;
}

void StreamTable::after_use(Slot& slot, bool published, TimePoint now) {
  slot.used = now;
  slot.Hook<ByUse>::unlink();
  by_use_.push_back(slot);
  if (published) {
    slot.published = now;
    slot.Hook<ByPublish>::unlink();
    by_publish_.push_back(slot);
  }
  recount(slot);
  if (slot.stream.next_deadline() < slot.entry->first) reschedule(slot);
}

void StreamTable::recount(Slot& slot) {
  publication_bytes_ -= std::exchange(slot.counted_bytes, slot.stream.bytes());
  publication_bytes_ += slot.counted_bytes;
  if (slot.counted_bytes == 0) slot.Hook<ByPublish>::unlink();
}

void StreamTable::erase(Slot& slot) {
  const auto found = slots_.find(slot.entry->second);
  publication_bytes_ -= slot.counted_bytes;
  stream_bytes_ -= kBareStreamBytes + found->first.size();
  agenda_.erase(slot.entry);
  slots_.erase(found);
  shrink_if_sparse(slots_);
}

void StreamTable::reschedule(Slot& slot) {
  auto entry = agenda_.extract(slot.entry);
  entry.key() = slot.stream.next_deadline();
  slot.entry = agenda_.insert(std::move(entry));
}

}  // namespace gyre
