#include "server/hub/delivery.hpp"

#include <algorithm>
#include <utility>

#include "proto/event_id.hpp"
#include "server/hub/tag_filters.hpp"

namespace gyre {
namespace {

// Roughly what the event holds in memory, which is never much less than it takes on the wire.
std::size_t size_of(const ChannelEvent& event) {
  std::size_t bytes = sizeof(Delivery) + event.channel.size();
  if (event.client) bytes += event.client->content_bytes();
  if (event.publication) bytes += event.publication->content_bytes();
  return bytes;
}

bool follows(const Delivery& next, const Delivery& previous) {
  if (next.is_join_or_leave()) return previous.is_join_or_leave();
  if (!next.is_publication() || !previous.is_publication() || previous.is_final()) return false;
  if (previous.offset() == 0) return next.offset() == 0;
  return next.offset() == previous.offset() + 1 && next.event.epoch == previous.event.epoch;
}

Packet join(std::span<const SharedParcel> parcels, PushStyle style) {
  std::string bytes;
  for (const SharedParcel& parcel : parcels) {
    const Packet& packet = as_delivery(parcel).packet(style);
    if (!packet) return {};
    if (bytes.empty()) {
      bytes.reserve(parcels.size() * (packet.bytes().size() + 1));
    } else {
      bytes += separator_of(style.dialect);
    }
    bytes += packet.bytes();
  }
  return Packet::messages(bytes, static_cast<std::uint32_t>(parcels.size()));
}

}  // namespace

Delivery::Delivery(ChannelEvent what) : Parcel{size_of(what)}, event{std::move(what)} {
  if (event.previous) base.offset = event.previous->offset;
}

const Packet& Delivery::packet(PushStyle style) const {
  const std::uint32_t bit = 1U << style.index();
  if ((encoded_.load(std::memory_order_acquire) & bit) == 0) {
    const std::lock_guard lock{encoding_};
    if (const std::uint32_t encoded = encoded_.load(std::memory_order_relaxed); !(encoded & bit)) {
      packets_[style.index()] = encode(style);
      encoded_.store(encoded | bit, std::memory_order_release);
    }
  }
  return packets_[style.index()];
}

std::unique_ptr<Delivery> Delivery::with(SharedPublication publication) const {
  auto copy = std::make_unique<Delivery>(event);
  copy->event.publication = std::move(publication);
  copy->channel_id = channel_id;
  return copy;
}

const Delivery& Delivery::as_removal() const {
  const std::lock_guard lock{encoding_};
  if (!removal_) removal_ = with(removal_for_filtered(*event.publication));
  return *removal_;
}

const Delivery& Delivery::without_epoch() const {
  const std::lock_guard lock{encoding_};
  if (!without_epoch_) {
    auto publication = std::make_shared<proto::Publication>(*event.publication);
    publication->epoch.clear();
    without_epoch_ = with(std::move(publication));
  }
  return *without_epoch_;
}

Packet Delivery::encode(PushStyle style) const {
  proto::Push push;
  if (style.compact) {
    push.id = channel_id;
  } else {
    push.channel = event.channel;
  }

  if (event.kind == ChannelEvent::Kind::join) {
    push.body = proto::Join{*event.client};
  } else if (event.kind == ChannelEvent::Kind::leave) {
    push.body = proto::Leave{*event.client};
  } else if (style.payload == PushStyle::Payload::plain) {
    push.body = event.publication;
  } else {
    const bool as_delta = style.payload == PushStyle::Payload::delta;
    auto publication =
        for_delta_subscriber(style.dialect, *event.publication, as_delta ? delta() : std::nullopt);
    if (!publication) return {};
    push.body = std::move(publication);
  }
  return encode_push(style.dialect, std::move(push), event_id(style.dialect));
}

// Empty if the event changes nothing in the id of a stream with this dialect.
std::string Delivery::event_id(Dialect dialect) const {
  const bool ends_channel = dialect == Dialect::plain_events && is_final();
  if (!is_event_stream(dialect) || (offset() == 0 && !ends_channel)) return {};
  proto::EventIdEntry entry{.key = proto::event_id_key(event.channel), .is_final = ends_channel};
  if (offset() != 0) entry.position = {offset(), event.epoch};
  return proto::format_entry(entry);
}

const std::optional<std::string>& Delivery::delta() const {
  if (!delta_) delta_.emplace(useful_delta(*event.previous->data, *event.publication->data));
  return *delta_;
}

DeliveryRun::DeliveryRun(std::span<const SharedParcel> parcels, Limits limits)
    : wire_bytes_{as_delivery(parcels.front()).wire_bytes()} {
  std::size_t length = 1;
  std::size_t bytes = parcels.front()->bytes;
  for (; length < parcels.size() && length < limits.messages; ++length) {
    bytes += parcels[length]->bytes;
    if (bytes > limits.bytes) break;
    if (!follows(as_delivery(parcels[length]), as_delivery(parcels[length - 1]))) break;
    wire_bytes_ += as_delivery(parcels[length]).wire_bytes();
  }
  parcels_ = parcels.first(length);
  has_exclusions_ = std::ranges::any_of(parcels_, [](const SharedParcel& parcel) {
    return !as_delivery(parcel).excluded_client().empty();
  });
}

const Packet& DeliveryRun::packet(PushStyle style) {
  if (parcels_.size() == 1) return first().packet(style);
  std::optional<Packet>& packet = packets_[style.index()];
  if (!packet) packet = join(parcels_, style);
  return *packet;
}

}  // namespace gyre
