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
#include "server/hub/channel_service.hpp"
#include "server/hub/congested_channels.hpp"
#include "server/hub/gap_notifier.hpp"
#include "server/hub/pattern_lengths.hpp"
#include "server/hub/pattern_scope.hpp"
#include "server/runtime/async.hpp"
#include "util/sharded.hpp"

namespace gyre {

class ChannelTable;
class Delivery;
class Subscriber;
class Tracer;
struct FanoutContext;
struct LiveChannel;

/// The node's table of channels that have subscribers. It sends each of the broker's events once to
/// each loop that has a subscriber to that channel.
///
/// A pattern is kept like a channel, in a table of its own. Its publications are copies that name
/// their channel and have no offset. A pattern's lock may be taken inside a channel's.
///
/// The lock of a channel's shard covers its fan-outs and the pushes to their mailboxes, so all
/// subscribers see events in one order. That lock is taken inside the broker's lock, never around
/// it.
///
/// Threads: any, except where marked.
/// Ownership: borrows its parts. Destroy it when no subscriber is left and the loops are idle.
class Hub final : public BrokerListener {
 public:
  /// Starts `broker`.
  Hub(const config::Client& config, LoopGroup& loops, Broker& broker, Tracer& tracer,
      PatternScope pattern_scope);
  ~Hub();

  // Call the next four on the subscriber's loop, and not during a fan-out.

  /// From now on the subscriber gets every event of the channel that the broker sends.
  void attach(Loop& loop, Subscriber& subscriber, ChannelRef channel);
  /// Completes once the broker has confirmed that it sends the channel's events. The subscriber
  /// must stay attached until then.
  Async<EngineResult<Done>> subscribe_broker(Subscriber& subscriber);
  /// The subscriber gets none of the events so far, as if it had attached just now.
  void skip_earlier_events(Subscriber& subscriber);
  /// Counts an attached subscriber in totals() and for_each_channel() until it is detached. Call it
  /// once the subscription is certain and before the client is told, since backends act on those
  /// counts.
  void mark_subscribed(Subscriber& subscriber);
  void detach(Subscriber& subscriber);

  /// Sends the events of a shared poll to `receiver` on the channel's home loop, and not to its
  /// subscribers, few of whom track any one key. Call it before the loops run.
  void divert_shared_polls_to(ParcelReceiver& receiver) { shared_polls_ = &receiver; }
  /// The loop that does what only one loop may do for a channel.
  Loop& home_loop_of(std::string_view channel) const;

  void on_event(ChannelEvent event, Wakeups& wakeups) override;
  bool has_subscribers(std::string_view channel) const override;

  /// Tells the subscribers of the channel, and of its patterns, that publications were lost.
  void announce_gap(std::string_view channel);
  /// Ends only the subscriptions that have a position. It is for a stream that was replaced, which
  /// does not show that the others lost anything.
  void end_positioned_subscriptions(std::string_view channel);

  /// The same as announce_gap(), for all patterns in one of the kShardCount shards.
  void announce_gap_to_patterns(std::size_t shard);

  /// Whether a publisher to the channel must wait first. All publishers wait while a mailbox is
  /// full, and a channel's own publishers wait while it or a pattern that matches it is congested.
  bool must_wait(const Loop& loop, std::string_view channel) const {
    return !loop.can_publish() || congested_.contains(channel);
  }
  /// These complete when such a publisher may continue. `loop` is the caller's.
  void when_room(Loop& loop, std::string_view channel, Task task) const;
  Future<Done> room(Loop& loop, std::string_view channel) const;

  /// Whether any channel has a backlog on `loop`, which is the caller's.
  bool has_backlog(const Loop& loop) const;

  bool is_open_without_medium(std::string_view channel) const;
  bool has_patterns() const { return !pattern_lengths_.empty(); }

  struct Totals {
    std::size_t channels = 0;
    std::size_t subscriptions = 0;
  };
  Totals totals() const;

  /// There are enough shards that walking or rehashing one of them is quick.
  static constexpr std::size_t kShardCount = 256;

  /// Calls `visit` with each channel or pattern of one shard that passes `filter` and has
  /// subscribers, and with their number, in no order. Both run under the shard's lock. Shared polls
  /// are left out.
  void for_each_channel(std::size_t shard, const std::function<bool(std::string_view)>& filter,
                        const std::function<void(std::string_view, std::size_t)>& visit) const;

 private:
  friend class ChannelMedium;

  using Directory = Sharded<ChannelTable, kShardCount>;

  Directory& directory(bool of_patterns) const;
  bool is_open(std::string_view name, bool is_pattern) const;
  std::unique_ptr<LiveChannel> open(ChannelRef channel);
  void unsubscribe_broker_if_unused(const std::string& name, bool is_pattern);

  void send_to_channel(ChannelEvent event, Wakeups& wakeups);
  void send_to_matching_patterns(const ChannelEvent& event, Wakeups& wakeups);
  /// `copy` is made on first use, and is shared by all patterns that get the event.
  void send_to_pattern(const std::string& pattern, const ChannelEvent& event,
                       SharedPublication& copy, Wakeups& wakeups);

  /// Drops the delivery if the channel was closed while it waited in the medium.
  void dispatch_from_medium(const std::shared_ptr<Delivery>& delivery);
  void dispatch(LiveChannel& channel, const std::shared_ptr<Delivery>& delivery, Wakeups& wakeups);

  LoopGroup& loops_;
  Broker& broker_;
  Tracer& tracer_;
  ParcelReceiver* shared_polls_ = nullptr;
  const PatternScope pattern_scope_;
  const std::unique_ptr<Directory> channels_;
  const std::unique_ptr<Directory> patterns_;
  PatternLengths pattern_lengths_;
  mutable CongestedChannels congested_;
  GapNotifier gap_notifier_{loops_.size()};
  std::vector<FanoutContext> contexts_;  // By loop.
  std::atomic<std::int64_t> last_channel_id_ = 0;
  std::atomic<std::size_t> channel_count_ = 0;
  std::atomic<std::size_t> subscription_count_ = 0;
};

}  // namespace gyre
