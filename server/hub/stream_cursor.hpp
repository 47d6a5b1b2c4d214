#pragma once

#include <cstdint>
#include <optional>

#include "proto/messages.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

class Delivery;

/// The time of one fan-out, read once for all its subscribers.
struct DeliveryTime {
  TimePoint now;
  /// Unix ms. A publication older than this lags too far for a positioned subscriber.
  std::int64_t oldest_acceptable = 0;
  bool is_traced = false;  ///< Some trace is running at this time.
};

/// A subscriber's position in its channel's stream, and the check that it gets every offset once
/// and in order. A cursor that is not set has no position and checks nothing.
///
/// Threads: its subscriber's.
class StreamCursor {
 public:
  /// Where a publication lies, seen from the position.
  enum class Order { next, duplicate, after_gap };

  bool is_set() const { return is_set_; }
  const proto::StreamPosition& position() const { return position_; }

  /// When the position was last known to be right.
  TimePoint checked_at() const { return checked_at_; }
  void mark_checked(TimePoint now) { checked_at_ = now; }

  /// Continues from the cursor of a subscription that is being replaced.
  void take_over_from(const StreamCursor& previous);

  /// `recovered` says that the client has just been sent all that it lacked up to `position`.
  void start(std::optional<proto::StreamPosition> position, bool recovered, TimePoint now);

  /// Moves to `publication`, which has an offset, if it is the next one.
  Order advance(const Delivery& publication, const DeliveryTime& time);

  /// Whether `publication` directly follows the position, so that a run which starts with it can be
  /// passed with advance_to().
  bool is_followed_by(const Delivery& publication, const DeliveryTime& time) const;
  void advance_to(std::uint64_t offset, TimePoint now) {
    position_.offset = offset;
    checked_at_ = now;
  }

 private:
  proto::StreamPosition position_;
  TimePoint checked_at_;
  // The flags come last, so that a Subscriber's own can use the padding after them.
  bool is_set_ : 1 = false;
  // The replaced subscription had no position, so its client may still lack publications at or
  // below this one. The first to arrive is delivered whatever its offset.
  bool may_rewind_ : 1 = false;
};

}  // namespace gyre
