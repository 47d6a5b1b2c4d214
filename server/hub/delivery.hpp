#pragma once

#include <array>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "proto/server_sent_event.hpp"
#include "server/engine/engine.hpp"
#include "server/hub/encoding.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// One of the encodings of an event. Subscribers with the same style share a packet.
struct PushStyle {
  enum class Payload : std::uint8_t {
    plain,
    whole,  ///< For a subscription with deltas, when the client lacks the base.
    delta,  ///< The whole payload is sent instead if that is shorter.
  };

  static constexpr std::size_t kPlainCount = kDialects + 1;
  static constexpr std::size_t kCount = 3 * kPlainCount;

  /// The plain styles come first.
  std::size_t index() const {
    assert(!compact || dialect == Dialect::json);
    return kPlainCount * static_cast<std::size_t>(payload) +
           (compact ? kDialects : static_cast<std::size_t>(dialect));
  }

  Dialect dialect = Dialect::json;
  bool compact = false;  ///< The channel's id stands for its name. Only for `json`.
  Payload payload = Payload::plain;
};

/// Identifies the payload that a client has, or that a delta is based on. Two ids match if either
/// number does. Zero means unknown.
struct PayloadId {
  std::uint64_t sequence = 0;  ///< The sequence number of its Delivery.
  std::uint64_t offset = 0;

  bool matches(PayloadId other) const {
    return (sequence != 0 && sequence == other.sequence) || (offset != 0 && offset == other.offset);
  }
};

/// A channel's event as the hub sends it to the loops. Each style is encoded once, when the first
/// subscriber needs it.
///
/// Threads: any, once it has been sent to a loop. Its public fields do not change after that.
class Delivery : public Parcel {
 public:
  explicit Delivery(ChannelEvent what);

  /// The packet is empty if the style cannot carry the payload. A gap has no packet.
  const Packet& packet(PushStyle style) const;

  // These three give the same event with another publication. The last two are made once.

  std::unique_ptr<Delivery> with(SharedPublication publication) const;
  const Delivery& as_removal() const;  ///< See removal_for_filtered().
  const Delivery& without_epoch() const;

  bool is_publication() const { return event.kind == ChannelEvent::Kind::publication; }
  bool is_join_or_leave() const {
    return event.kind == ChannelEvent::Kind::join || event.kind == ChannelEvent::Kind::leave;
  }
  /// Roughly what it takes in a frame. Parcel::bytes is what it takes in memory.
  std::size_t wire_bytes() const { return bytes - sizeof(Delivery) + kEnvelopeBytes; }
  /// The id of the one connection that must not get it, or empty.
  std::string_view excluded_client() const {
    return is_publication() ? *event.publication->excluded_client : std::string_view{};
  }
  /// Zero unless it is a publication that history keeps.
  std::uint64_t offset() const { return is_publication() ? event.publication->offset : 0; }
  bool is_final() const { return is_publication() && proto::is_final(*event.publication); }

  ChannelEvent event;  ///< Its `previous` is the base for deltas.
  PayloadId base;
  std::int64_t channel_id = 0;
  /// Numbers the channel's events on this node, so that a subscriber can ignore those from before
  /// it was attached.
  std::uint64_t sequence = 0;

 private:
  static constexpr std::size_t kEnvelopeBytes = 64;

  Packet encode(PushStyle style) const;
  std::string event_id(Dialect dialect) const;
  const std::optional<std::string>& delta() const;

  mutable std::mutex encoding_;
  static_assert(PushStyle::kCount <= 32, "each style needs a bit of `encoded_`");
  mutable std::atomic<std::uint32_t> encoded_ = 0;  // A bit per style.
  mutable std::array<Packet, PushStyle::kCount> packets_;
  mutable std::optional<std::optional<std::string>> delta_;
  mutable std::unique_ptr<Delivery> removal_;
  mutable std::unique_ptr<Delivery> without_epoch_;
};

inline const Delivery& as_delivery(const SharedParcel& parcel) {
  return static_cast<const Delivery&>(*parcel);
}

/// Consecutive events of one channel that a loop delivers together: either publications with
/// consecutive offsets, of which only the last may be final, or joins and leaves. Most subscribers
/// get the whole run as one packet.
///
/// Threads: one. Ownership: borrows the parcels.
class DeliveryRun {
 public:
  struct Limits {
    std::size_t messages = 1;
    std::size_t bytes = 0;
  };

  /// Takes the longest run from the front of `parcels`, which is at least one event.
  DeliveryRun(std::span<const SharedParcel> parcels, Limits limits);

  std::span<const SharedParcel> parcels() const { return parcels_; }
  const Delivery& first() const { return as_delivery(parcels_.front()); }
  const Delivery& last() const { return as_delivery(parcels_.back()); }
  std::size_t wire_bytes() const { return wire_bytes_; }
  /// Whether one of its events has an excluded client.
  bool has_exclusions() const { return has_exclusions_; }

  /// The whole run as one packet in a plain style. It is empty if the style cannot carry one of the
  /// payloads.
  const Packet& packet(PushStyle style);

 private:
  std::span<const SharedParcel> parcels_;
  std::size_t wire_bytes_;
  bool has_exclusions_ = false;
  std::array<std::optional<Packet>, PushStyle::kPlainCount> packets_;
};

}  // namespace gyre
