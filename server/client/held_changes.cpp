#include "server/client/held_changes.hpp"

#include <algorithm>
#include <utility>

namespace gyre {

void HeldChanges::add(const SharedParcel& parcel, const TagFilters& filters,
                      std::size_t max_bytes) {
  const Delivery& delivery = as_delivery(parcel);
  const ChannelEvent& event = delivery.event;
  if (is_lost_ || event.ongoing) return;
  if (!delivery.is_publication()) return lose();

  if (const std::uint64_t offset = delivery.offset(); offset != 0) {
    if (last_.epoch.empty()) {
      taken_offset_ = offset - 1;
      last_ = {taken_offset_, event.epoch};
    }
    if (event.epoch != last_.epoch || offset > last_.offset + 1) return lose();
    if (offset <= last_.offset) return;
    last_.offset = offset;
  }
  if (!filters.pass(*event.publication) && !filters.passed_before(*event.publication)) return;
  changes_.push(event.publication->key, parcel, delivery.wire_bytes());
  if (changes_.size() > 1 && changes_.bytes() > max_bytes) lose();
}

void HeldChanges::lose() {
  is_lost_ = true;
  changes_ = {};
}

Publications HeldChanges::take_page(std::size_t count, std::size_t bytes, std::uint64_t since) {
  Publications page;
  while (!empty() && page.size() < count && bytes > 0) {
    const SharedParcel parcel = take_one();
    const Delivery& change = as_delivery(parcel);
    taken_offset_ = change.offset();
    if (change.offset() != 0 && change.offset() <= since) continue;
    bytes -= std::min(bytes, change.wire_bytes());
    page.push_back(change.event.publication);
  }
  if (empty()) taken_offset_ = last_.offset;
  return page;
}

Publications HeldChanges::take_catch_up_page(std::size_t count, std::size_t bytes,
                                             std::uint64_t since) {
  const std::size_t held = changes_.bytes();
  const bool is_shrinking = held < std::exchange(bytes_at_last_page_, held);
  return is_shrinking ? take_page(count, bytes, since) : take_page(changes_.size(), held, since);
}

bool HeldChanges::follow(const proto::StreamPosition& since) const {
  return !is_lost_ && since.epoch == last_.epoch && taken_offset_ <= since.offset &&
         since.offset < last_.offset;
}

}  // namespace gyre
