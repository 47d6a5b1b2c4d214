#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "server/hub/delivery.hpp"
#include "server/hub/fanout_backlog.hpp"
#include "server/hub/subscriber.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

struct LiveChannel;

/// One channel's subscribers on one loop, in no order. Adding and removing one is O(1).
///
/// Events are delivered as they arrive while the turn has time left. After that they wait in a
/// backlog, and other channels' events overtake them. A job on the Work::fan_out queue empties the
/// backlog in passes. Each pass visits every subscriber and gives it the runs that were waiting
/// when the pass began.
///
/// A map's changes come from many writers, and so one at a time. A send to each subscriber for each
/// would fill the loop. So a map with many subscribers pauses after a pass, and the changes that
/// arrive meanwhile share their sends.
///
/// Threads: that loop's, except for loop(). Ownership: borrows the context and the subscribers, and
/// the channel while it is not empty.
class Fanout final : public ParcelReceiver {
 public:
  /// A channel with fewer subscribers never starts a backlog, because delivering an event costs
  /// about as much as queueing it.
  static constexpr std::size_t kMinBacklogSubscribers = 32;

  /// A map's pause. Sending takes about a quarter of this time for each subscriber.
  static constexpr std::chrono::microseconds kPausePerSubscriber{20};
  static constexpr std::chrono::milliseconds kMaxPause{10};

  Fanout(FanoutContext& context, LiveChannel& channel) : context_{context}, channel_{channel} {}

  Loop& loop() const { return context_.loop; }
  GapNotifier& gap_notifier() const { return context_.gap_notifier; }
  Tracer& tracer() const { return context_.tracer; }
  LiveChannel& channel() const { return channel_; }
  bool empty() const { return subscribers_.empty(); }

  void add(Subscriber& subscriber);
  void remove(Subscriber& subscriber);

  void receive(std::span<const SharedParcel> parcels) override;

  /// Gives one subscriber the backlog now, ahead of the others.
  void catch_up(Subscriber& subscriber);
  /// Makes `successor`, which has just been added, continue in the backlog where `previous` is.
  void hand_over(const Subscriber& previous, Subscriber& successor) const;

 private:
  struct Pass {
    explicit Pass(Fanout& fanout);

    FanoutBacklog backlog;
    std::size_t runs = 0;     // How many runs this pass delivers. Zero until it has begun.
    std::size_t visited = 0;  // How many subscribers it has served. They come first in the list.
    bool takes_all = true;    // No run was left for the next pass when this one began.
    Timer job;
    Timer pause;
  };

  DeliveryTime delivery_time() const;
  std::vector<SharedParcel> within_pattern_scope(std::span<const SharedParcel> parcels) const;
  void deliver(DeliveryRun& run, const DeliveryTime& time);
  std::size_t deliver_within_slice(DeliveryRun& run, const DeliveryTime& time);
  void continue_pass();
  bool pauses() const;
  void pause();
  void start_next_pass();
  void deliver_backlog(Subscriber& subscriber, std::size_t end, const DeliveryTime& time);
  std::size_t runs_taken_by(const Subscriber& subscriber) const;
  void swap_subscribers(std::size_t one, std::size_t other);
  void prefetch_ahead_of(std::ptrdiff_t index) const;

  FanoutContext& context_;
  LiveChannel& channel_;
  boost::container::small_vector<Subscriber*, 1> subscribers_;
  std::unique_ptr<Pass> pass_;  // Null unless an event waits, or it is in a pause.
};

}  // namespace gyre
