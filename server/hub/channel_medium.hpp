#pragma once

#include <memory>
#include <optional>

#include "config/sections/channel.hpp"
#include "medium/medium.hpp"
#include "server/hub/delivery.hpp"
#include "server/runtime/held_bytes.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

class Hub;
struct LiveChannel;

/// A publication in the queue of a medium.
struct QueuedDelivery {
  using Bytes = HeldBytes<QueuedDelivery>;

  std::shared_ptr<Delivery> delivery;
  Bytes bytes;
};

/// A channel's Medium, with the channel's home loop as its consumer.
///
/// Threads: offer() and close() under the hub's lock for the channel; the rest on the home loop.
/// Ownership: the channel's, until close() sends it to the home loop to be destroyed.
class ChannelMedium final : public std::enable_shared_from_this<ChannelMedium>,
                            private MediumHost<QueuedDelivery> {
 public:
  ChannelMedium(Hub& hub, Loop& home, const LiveChannel& channel,
                const config::ChannelOptions& options);

  /// A publication or a gap.
  void offer(std::shared_ptr<Delivery> delivery);

  /// For when the channel lets go of `medium`.
  static void close(std::shared_ptr<ChannelMedium> medium, Wakeups& wakeups);

 private:
  using Item = QueuedDelivery;

  void request_poll() override;
  void set_alarm(Duration delay) override { home_.schedule(alarm_, delay); }
  bool has_room() const override;
  void await_room() override;
  void broadcast(Item item) override;
  void broadcast_gap(bool ongoing) override;

  Task poller();

  Hub& hub_;
  Loop& home_;
  const std::string name_;
  const std::int64_t channel_id_;
  const std::size_t max_bytes_of_all_;  // Of the queues of all mediums.
  Medium<Item> medium_;
  Timer alarm_{Waker::to<&Medium<Item>::on_alarm>(medium_)};
  TimePoint next_complaint_;
  std::optional<TimePoint> overflowing_since_;
};

}  // namespace gyre
