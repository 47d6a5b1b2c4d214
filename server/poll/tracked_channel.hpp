#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "server/poll/messages.hpp"
#include "server/poll/tracker_index.hpp"
#include "server/poll/tracker_set.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

class SharedPolls;

/// One shared poll on one loop that has subscribers to it. It reports their keys to the home loop,
/// one small message at a time, and gives each update to the trackers of its key.
///
/// Threads: that loop's. Ownership: SharedPolls, until its last subscription has ended and the home
/// loop has been told of every key.
class TrackedChannel {
 public:
  TrackedChannel(SharedPolls& polls, Loop& loop, std::string name, PollSettings settings);

  const std::string& name() const { return name_; }
  const PollSettings& settings() const { return settings_; }
  Loop& loop() const { return loop_; }
  /// Requires that reported() has completed once.
  const PollEpoch& epoch() const { return *epoch_; }

  /// `subscriber` is attached to the hub. It and its writer live until remove() is called with the
  /// result.
  std::shared_ptr<TrackerSet> add(Subscriber& subscriber, Writer& writer, Duration extra_delay);
  void remove(std::shared_ptr<TrackerSet> set);

  /// Completes once the home loop knows all that is tracked here now.
  Future<Done> reported();

  // The home loop's messages.

  void on_reports_taken(const PollEpoch& epoch);
  void on_updates(UpdateBatch batch, Completion<Done> delivered);

 private:
  struct Waiter {
    std::uint64_t reports;
    Completion<Done> done;
  };
  struct PendingBatch {
    UpdateBatch batch;
    Completion<Done> delivered;
    std::size_t next_update = 0;
    std::optional<OfferedUpdate> offered;  // That update, once its delivery has begun.
    // Of that update's key. The list is walked from its end, so that a removal, which moves the
    // last tracker, makes the walk miss none.
    std::size_t trackers_left = std::numeric_limits<std::size_t>::max();
  };

  void schedule_reports();
  void send_reports();
  void deliver_batches();
  bool check_epochs(const PollEpoch& epoch);
  bool deliver_updates(PendingBatch& pending);
  void drop_ended_sets();

  SharedPolls& polls_;
  Loop& loop_;
  const std::string name_;
  const PollSettings settings_;
  std::optional<PollEpoch> epoch_;  // Unset until the home loop has first answered.

  TrackerIndex index_;
  IntrusiveList<TrackerSet> sets_;
  IntrusiveList<TrackerSet> unchecked_sets_;  // Since the epoch has changed.
  std::list<std::shared_ptr<TrackerSet>> ended_sets_;

  bool awaits_home_ = false;
  std::uint64_t sent_reports_ = 0;
  std::list<Waiter> waiters_;
  std::list<PendingBatch> batches_;  // At most one for each poll, and two for direct publishes.

  Timer reporting_{Waker::to<&TrackedChannel::send_reports>(*this)};
  Timer delivering_{Waker::to<&TrackedChannel::deliver_batches>(*this)};
  Timer dropping_{Waker::to<&TrackedChannel::drop_ended_sets>(*this)};
};

}  // namespace gyre
