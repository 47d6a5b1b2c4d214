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

  /// `delivery` is a publication or a gap.
  void offer(std::shared_ptr<Delivery> delivery);

  /// Sends `medium` to its home loop to be destroyed.
  static void close(std::shared_ptr<ChannelMedium> medium, Wakeups& wakeups);

 private:
  using Item = QueuedDelivery;

  void request_poll() override;
  void set_timer(Duration delay) override { home_.schedule(timer_, delay); }
  bool has_room() const override;
  void await_room() override;
  void broadcast(Item item) override;
  void broadcast_gap(bool ongoing) override;

  Task poller();

  Hub& hub_;
  Loop& home_;
  const std::string name_;
  const std::int64_t channel_id_;
  const std::size_t max_total_bytes_;  // The limit for the queues of all mediums together.
  Medium<Item> medium_;
  Timer timer_{Waker::to<&Medium<Item>::on_timer>(medium_)};
  TimePoint next_warning_;
  std::optional<TimePoint> overflowing_since_;
};

}  // namespace gyre
