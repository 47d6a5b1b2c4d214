#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "queue/queue.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/flush_pass.hpp"
#include "server/runtime/reactor.hpp"
#include "server/runtime/timer_wheel.hpp"
#include "server/runtime/wakeups.hpp"
#include "server/runtime/work_queue.hpp"

namespace gyre {

using Task = std::function<void()>;

/// The base of the data that is sent to loops in bulk, namely channel events. Unlike a task, a
/// parcel counts towards back-pressure.
struct Parcel {
  std::size_t bytes = 0;
};

using SharedParcel = std::shared_ptr<const Parcel>;

class ParcelReceiver {
 public:
  /// Gets all of its parcels that were next to each other in the mailbox.
  virtual void receive(std::span<const SharedParcel> parcels) = 0;

 protected:
  ~ParcelReceiver() = default;
};

class LoopGroup;

/// One thread's event loop. Each turn runs, in order: I/O handlers, timers, the mailbox, deferred
/// steps, the prompt flush, and then the next queue of Work or the bulk flush. Every part except
/// the mailbox stops when its time is up, and leaves the rest for a later turn. So an I/O handler
/// or a task must be short, or else move its work to a queue. A loop never waits for another loop.
///
/// Threads: its own (asserted), except where marked.
class Loop {
 public:
  /// Publishers are paused when a mailbox holds more bytes than the high watermark, and resumed
  /// when it holds fewer than the low one.
  static constexpr std::size_t kHighWatermark = std::size_t{1} << 20;
  static constexpr std::size_t kLowWatermark = kHighWatermark / 4;

  /// Makes a loop this thread's current one, as a turn does. Used for set-up and tear-down.
  class Scope {
   public:
    explicit Scope(Loop& loop) : outer_{std::exchange(current_, &loop)} {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = outer_; }

   private:
    Loop* outer_;
  };

  Loop(LoopGroup& group, std::size_t index, Reactor& reactor);

  /// Runs turns until stop().
  void run();
  void turn();
  /// Whether a turn would find nothing to do but I/O and timers.
  bool idle() const;

  // Any thread.

  bool is_current() const { return current_ == this; }
  std::size_t index() const { return index_; }
  const Clock& clock() const { return clock_; }
  TimePoint now() const { return clock_.now(); }
  Reactor& reactor() const { return reactor_; }
  std::size_t mailbox_size() const { return mailbox_.size(); }
  std::size_t mailbox_bytes() const { return mailbox_.bytes(); }

  /// Runs `task` on this loop, after all that is in the mailbox. Back-pressure does not apply.
  void post(Task task);
  /// Like post(), for a caller that holds a lock: the loop is woken when `wakeups` is destroyed.
  void post(Task task, Wakeups& wakeups);
  /// Queues `parcel`, and borrows `receiver` until it has received it on this loop. This never
  /// fails, so senders check can_publish().
  void send(SharedParcel parcel, ParcelReceiver& receiver, Wakeups& wakeups);

  /// False while publishers are paused, as they are while any loop's mailbox is too full.
  bool can_publish() const;
  /// Pauses nest: can_publish() is false on all loops until each has had a matching resume.
  void pause_publishers();
  void resume_publishers();

  void wake();
  void stop();

  // This loop's thread.

  /// Runs `task` later, when can_publish() is true, after the tasks that were already waiting. Each
  /// publisher has at most one task waiting, which bounds their number.
  void when_can_publish(Task task);

  /// Whether parcels are waiting in the mailbox.
  bool has_parcels() const { return mailbox_.bytes() > 0; }

  /// Fires `timer` after everything now in the mailbox has been handled, at a point where no list
  /// is being iterated. Use it only for short steps, because they all share one queue.
  void defer(Timer& timer);

  /// Fires `job` in a time slice for `kind`, after the jobs of that kind that are already waiting.
  /// Coroutines use MaybeYield instead.
  void enqueue(Work kind, Timer& job);
  /// For an I/O handler with long work. Fires `job` at once if the turn has time left, as it does
  /// for a lone request, and otherwise enqueues it.
  void dispatch(Work kind, Timer& job) {
    reactor_.has_time() || has_time_for(kind) ? job.fire() : enqueue(kind, job);
  }
  /// Whether the part of the turn that is running has used up its time. A long job checks this
  /// between its steps, and enqueues itself again.
  bool slice_is_over() const { return slice_.is_over(); }
  /// Whether the caller is running in a slice for `kind` that is not over.
  bool has_time_for(Work kind) const { return running_ == kind && !slice_.is_over(); }

  void schedule(Timer& timer, TimePoint deadline);
  void schedule(Timer& timer, Duration delay) { schedule(timer, now() + delay); }

  /// A duration between half of `interval` and all of it. This spreads out the timers of clients
  /// that connected at the same moment.
  Duration jittered(Duration interval);

  /// `deadline`, made earlier by up to 1/256 of `interval`. Timers that repeat at that interval for
  /// each client then fire in groups, which share one wake-up and one call to send.
  static TimePoint aligned(TimePoint deadline, Duration interval) {
    return deadline - deadline.time_since_epoch() % std::max(interval / 256, Duration{1});
  }

  /// Differs from one turn to the next.
  std::uint32_t turn_number() const { return turn_number_; }

  std::optional<TimePoint> next_deadline() { return timers_.next_deadline(); }
  FlushPass& flushes() { return flushes_; }

 private:
  struct Mail {
    SharedParcel parcel;
    ParcelReceiver* receiver = nullptr;
    Task task;  // Without a parcel or a task, this only triggers a turn.
  };
  struct MailSize {
    std::size_t operator()(const Mail& mail) const { return mail.parcel ? mail.parcel->bytes : 0; }
  };

  std::size_t add_mail(Mail mail, Wakeups& wakeups);
  void await_events();
  void drain_mailbox();
  void deliver_parcels();
  void poll_for_more_publications();
  bool has_work() const;
  void run_next_work();
  void run_work(Work kind);
  void run_paused_publishers();
  void shrink_mailbox();

  static inline thread_local Loop* current_ = nullptr;

  LoopGroup& group_;
  const std::size_t index_;
  const Clock& clock_;
  Reactor& reactor_;

  Queue<Mail, MailSize> mailbox_;
  std::atomic<bool> full_ = false;

  TimeSlice slice_;
  TimerWheel timers_;
  WorkQueue due_timers_;
  IntrusiveList<Timer> deferred_;  // Waiting for the mailbox to be read.
  WorkQueue due_deferred_;
  std::array<WorkQueue, kWorkKinds> work_;
  std::size_t next_work_ = 0;  // An index into work_, or its size for the bulk flush.
  std::optional<Work> running_;
  FlushPass flushes_;
  std::vector<Mail> mail_;
  std::vector<SharedParcel> parcels_;
  ParcelReceiver* receiver_ = nullptr;  // Of `parcels_`.
  std::deque<Task> paused_publishers_;
  Timer shrink_timer_{Waker::to<&Loop::shrink_mailbox>(*this)};
  double jitter_ = 0;
  std::uint32_t turn_number_ = 1;
  std::size_t turns_behind_ = 0;  // Consecutive turns in which the reactor left sockets waiting.
  bool stopped_ = false;
};

/// The loops of one node. They share back-pressure: publishers are paused on all or on none.
///
/// Threads: add() during start-up; then any.
class LoopGroup {
 public:
  /// With a `slice` of zero, each part of a turn takes a single step.
  explicit LoopGroup(const Clock& clock, Duration slice = kTimeSlice)
      : clock_{clock}, slice_{slice} {}

  /// Borrows `reactor`.
  Loop& add(Reactor& reactor) { return loops_.emplace_back(*this, loops_.size(), reactor); }

  std::size_t size() const { return loops_.size(); }
  Loop& operator[](std::size_t index) const { return loops_[index]; }
  auto begin() const { return loops_.begin(); }
  auto end() const { return loops_.end(); }
  const Clock& clock() const { return clock_; }

 private:
  friend class Loop;

  const Clock& clock_;
  const Duration slice_;
  mutable std::deque<Loop> loops_;
  std::atomic<int> pauses_ = 0;
};

inline bool Loop::can_publish() const { return group_.pauses_ <= 0; }

}  // namespace gyre
