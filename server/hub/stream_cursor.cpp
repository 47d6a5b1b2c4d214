#include "server/hub/stream_cursor.hpp"

#include <utility>

#include "server/hub/delivery.hpp"

namespace gyre {

void StreamCursor::take_over_from(const StreamCursor& previous) {
  is_set_ = previous.is_set_;
  position_ = previous.position_;
  may_rewind_ = !previous.is_set_ || previous.may_rewind_;
}

void StreamCursor::start(std::optional<proto::StreamPosition> position, bool recovered,
                         TimePoint now) {
  is_set_ = position.has_value();
  if (position) position_ = std::move(*position);
  if (recovered) may_rewind_ = false;
  checked_at_ = now;
}

StreamCursor::Order StreamCursor::advance(const Delivery& publication, const DeliveryTime& time) {
  const ChannelEvent& event = publication.event;
  if (position_.epoch.empty()) position_.epoch = event.epoch;
  if (event.published_at_ms < time.oldest_acceptable || event.epoch != position_.epoch ||
      publication.offset() > position_.offset + 1) {
    return Order::after_gap;
  }
  if (publication.offset() <= position_.offset && !may_rewind_) return Order::duplicate;
  may_rewind_ = false;
  advance_to(publication.offset(), time.now);
  return Order::next;
}

bool StreamCursor::is_followed_by(const Delivery& publication, const DeliveryTime& time) const {
  return !may_rewind_ && publication.offset() == position_.offset + 1 &&
         publication.event.epoch == position_.epoch &&
         publication.event.published_at_ms >= time.oldest_acceptable;
}

}  // namespace gyre
