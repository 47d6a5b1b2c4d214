#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "server/hub/delivery.hpp"
#include "server/hub/fanout_backlog.hpp"
#include "server/hub/subscriber.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

struct LiveChannel;

Moment present_moment(const FanoutContext& context);

/// One channel's subscribers on one loop, in no order. Adding and removing one is O(1).
///
/// Events are delivered as they come while the turn has time. After that they wait in a backlog,
/// and other channels overtake them. Work::fan_out empties the backlog in passes: a pass gives one
/// subscriber after another the runs that were waiting when it began.
///
/// Threads: that loop's. Ownership: borrows the context, the channel and the subscribers.
class Fanout {
 public:
  /// With fewer subscribers an event is about as cheap to deliver as to keep, and starts no
  /// backlog.
  static constexpr std::size_t kMinBacklogSubscribers = 32;

  Fanout(FanoutContext& context, LiveChannel& channel) : context_{context}, channel_{channel} {}

  LiveChannel& channel() const { return channel_; }
  bool empty() const { return subscribers_.empty(); }

  void add(Subscriber& subscriber);
  void remove(Subscriber& subscriber);

  void deliver(Run& run, const Moment& moment);

  /// Gives one subscriber the backlog now, ahead of the others.
  void catch_up(Subscriber& subscriber);
  /// Has `successor`, which has just been added, go on in the backlog from where `previous` is.
  void hand_over(const Subscriber& previous, Subscriber& successor) const;

 private:
  struct Pass {
    explicit Pass(Fanout& fanout);

    FanoutBacklog backlog;
    std::size_t runs = 0;     // That this pass delivers. Zero until it has begun.
    std::size_t visited = 0;  // The subscribers that it has served come first in the list.
    Timer job;
  };

  std::size_t deliver_while_there_is_time(Run& run, const Moment& moment);
  void continue_pass();
  void deliver_backlog(Subscriber& subscriber, std::size_t end, const Moment& moment);
  std::size_t runs_taken_by(const Subscriber& subscriber) const;
  void swap_subscribers(std::size_t one, std::size_t other);
  void prefetch_after(std::size_t index) const;

  FanoutContext& context_;
  LiveChannel& channel_;
  std::vector<Subscriber*> subscribers_;
  std::unique_ptr<Pass> pass_;  // Null while no event waits.
};

}  // namespace gyre
