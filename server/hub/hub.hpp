#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/client.hpp"
#include "server/engine/engine.hpp"
#include "server/hub/channels.hpp"
#include "server/hub/congested_channels.hpp"
#include "server/hub/gap_notifier.hpp"
#include "server/runtime/async.hpp"
#include "util/sharded.hpp"

namespace gyre {

class Delivery;
class Fanouts;
class Subscriber;
struct LiveChannel;

/// Knows which loops have subscribers to which channels, and sends each of the broker's events
/// once to each of them.
///
/// One sharded lock per channel covers its set of loops and the pushes to their mailboxes, so all
/// subscribers see one order. It is taken inside the broker's lock, and never around it.
///
/// Threads: any, except where marked.
/// Ownership: borrows its parts. Destroy it when no subscriber is left and the loops are idle.
class Hub final : public BrokerListener {
 public:
  /// Starts `broker`, and becomes every loop's receiver.
  Hub(const config::Client& config, LoopGroup& loops, Broker& broker);
  ~Hub();

  // On the subscriber's loop, and not during a fan-out.

  /// From now on the subscriber gets the channel's events, once the broker sends them.
  void attach(Subscriber& subscriber, ChannelRef channel);
  /// Ends when the broker does. The subscriber stays attached for as long.
  Async<EngineResult<Done>> confirm(Subscriber& subscriber);
  /// Puts an attached subscriber in the figures below, once, until it is detached. Call it when its
  /// subscription is certain and before the client is told: backends act on what they see there.
  void count_in(Subscriber& subscriber);
  void detach(Subscriber& subscriber);

  void on_event(ChannelEvent event, Wakeups& wakeups) override;
  bool has_subscribers(std::string_view channel) const override;

  /// Tells the channel's subscribers that publications were lost.
  void announce_gap(std::string_view channel);
  /// For a stream that has been replaced, which does not show that anything was lost.
  void end_positioned(std::string_view channel);

  /// Whether a publisher to the channel must first wait for room: all must while a mailbox is full,
  /// and a channel's own while it is congested.
  bool must_wait(const Loop& loop, std::string_view channel) const {
    return !loop.can_publish() || congested_.contains(channel);
  }
  /// Each ends when such a publisher may go on. `loop` is the caller's.
  void when_room(Loop& loop, std::string_view channel, Task task) const;
  Future<Done> room(Loop& loop, std::string_view channel) const;

  bool is_open_without_medium(std::string_view channel) const;

  struct Totals {
    std::size_t channels = 0;
    std::size_t subscriptions = 0;
  };
  Totals totals() const;

  /// The channels are divided among so many shards that walking or rehashing one is a short step.
  static constexpr std::size_t kShardCount = 256;

  /// Calls `visit` with each channel of one shard that passes `filter` and has subscribers, and
  /// with their number, in no order. Both run under the shard's lock.
  void for_each_channel(std::size_t shard, const std::function<bool(std::string_view)>& filter,
                        const std::function<void(std::string_view, std::size_t)>& visit) const;

 private:
  friend class ChannelMedium;

  struct Directory {
    ByName<std::unique_ptr<LiveChannel>> channels;
  };

  Loop& home_of(std::string_view channel) const;
  std::unique_ptr<LiveChannel> open(ChannelRef channel);
  void leave_broker_if_unused(const std::string& channel);

  /// For what comes out of a medium. Dropped if the channel has been closed since.
  void resume(const std::shared_ptr<Delivery>& delivery);
  static void dispatch(LiveChannel& channel, const std::shared_ptr<Delivery>& delivery,
                       Wakeups& wakeups);

  LoopGroup& loops_;
  Broker& broker_;
  mutable Sharded<Directory, kShardCount> directory_;
  mutable CongestedChannels congested_;
  std::vector<std::unique_ptr<Fanouts>> fanouts_;  // By loop.
  GapNotifier gap_notifier_{loops_.size()};
  std::atomic<std::int64_t> last_channel_id_ = 0;
  std::atomic<std::size_t> channel_count_ = 0;
  std::atomic<std::size_t> subscription_count_ = 0;
};

}  // namespace gyre
