#include "server/engine/stream_table.hpp"

#include <string>
#include <utility>

namespace gyre {

MemoryStream::Publications StreamTable::take_publications(std::string_view channel) {
  const auto found = slots_.find(channel);
  if (found == slots_.end()) return MemoryStream::Publications{};
  return found->second.stream.take_publications();
}

std::size_t StreamTable::expire(TimePoint now, std::size_t budget,
                                std::vector<MemoryStream::Publications>& expired) {
  std::size_t spent = 0;
  while (spent < budget && !agenda_.empty() && agenda_.begin()->first <= now) {
    const auto found = slots_.find(agenda_.begin()->second);
    Slot& slot = found->second;
    ++spent;
    if (slot.stream.next_deadline() <= now) {
      spent += expired.emplace_back(slot.stream.take_publications()).size();
    }
    if (slot.stream.ends() <= now) {
      agenda_.erase(slot.entry);
      slots_.erase(found);
      shrink_if_sparse(slots_);
    } else {
      reschedule(slot);
    }
  }
  return spent;
}

StreamTable::Slot& StreamTable::find_or_create(std::string_view channel, TimePoint now) {
  const auto found = slots_.find(channel);
  if (found == slots_.end()) {
    auto& [name, slot] = *slots_.try_emplace(std::string{channel}).first;
    slot.entry = agenda_.emplace_hint(agenda_.end(), TimePoint::max(), name);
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

void StreamTable::reschedule(Slot& slot) {
  auto entry = agenda_.extract(slot.entry);
  entry.key() = slot.stream.next_deadline();
  slot.entry = agenda_.insert(std::move(entry));
}

}  // namespace gyre
