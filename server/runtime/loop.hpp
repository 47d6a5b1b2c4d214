#pragma once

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

/// Data sent to loops in bulk. Unlike a task, it counts toward back-pressure, and a loop takes
/// consecutive ones together.
struct Parcel {
  std::size_t bytes = 0;
};

using SharedParcel = std::shared_ptr<const Parcel>;

class LoopGroup;

/// One thread's event loop. A turn is: I/O, timers, the mailbox, what was deferred, the prompt
/// flush, and then the next of the queues of Work or the bulk flush. All but the mailbox stop when
/// their time is up, and leave the rest for later. So whatever runs in an I/O handler or a task
/// must be short, or else go to a queue of Work. A loop never waits for another loop.
///
/// Threads: its own (asserted), except where marked.
class Loop {
 public:
  /// Bytes in the mailbox above which publishers are paused, and below which they resume.
  static constexpr std::size_t kHighWatermark = std::size_t{1} << 20;
  static constexpr std::size_t kLowWatermark = kHighWatermark / 4;

  /// Makes a loop the current one of this thread, as a turn does. For setting up and tearing down.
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

  /// Takes turns until stop().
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

  /// Runs `task` on this loop, after all that is in the mailbox. Never refused, never paused.
  void post(Task task);
  /// The same, for a caller that holds a lock.
  void post(Task task, Wakeups& wakeups);
  /// Has `parcel` handed to the receiver. It is never refused: senders heed has_room() instead.
  void send(SharedParcel parcel, Wakeups& wakeups);

  /// False while any loop holds too many events.
  bool has_room() const;
  /// Each call of the first takes that room away, until a call of the second.
  void pause_publishers();
  void resume_publishers();

  void wake();
  void stop();

  // This loop's thread.

  void set_receiver(std::function<void(std::span<const SharedParcel>)> receiver);

  /// Runs `task` in a later part of a turn in which has_room(), after those that asked before.
  /// Each publisher has at most one waiting.
  void when_room(Task task);

  /// Whether parcels are waiting in the mailbox.
  bool has_parcels() const { return mailbox_.bytes() > 0; }

  /// Fires `timer` once all that is now in the mailbox has been read, and no list is being walked.
  /// It is for short steps, which all share one queue.
  void defer(Timer& timer);

  /// Fires `job` in a time slice for `kind`, after the jobs of that kind that are already waiting.
  /// Coroutines use TurnFor instead.
  void enqueue(Work kind, Timer& job);
  /// For an I/O handler whose work is not short. Fires `job` at once if there is time, as there is
  /// for a lone request, and otherwise enqueues it.
  void dispatch(Work kind, Timer& job) {
    reactor_.has_time() || has_time_for(kind) ? job.fire() : enqueue(kind, job);
  }
  bool has_waiting(Work kind) const { return !work_[static_cast<std::size_t>(kind)].empty(); }
  /// Whether the part of the turn that is running has used up its time. A long job checks this
  /// between its steps, and enqueues itself again.
  bool slice_is_over() const { return slice_.is_over(); }
  /// Whether the caller is running in a slice for `kind` that is not over.
  bool has_time_for(Work kind) const { return running_ == kind && !slice_.is_over(); }

  void schedule(Timer& timer, TimePoint deadline);
  void schedule(Timer& timer, Duration delay) { schedule(timer, now() + delay); }

  /// A time between half of `interval` and all of it, so that clients who came together do not
  /// stay together.
  Duration jittered(Duration interval);

  /// Differs from one turn to the next.
  std::uint32_t turn_number() const { return turn_number_; }

  std::optional<TimePoint> next_deadline() { return timers_.next_deadline(); }
  FlushPass& flushes() { return flushes_; }

 private:
  struct Mail {
    SharedParcel parcel;
    Task task;  // With neither, it only prompts a turn.
  };
  struct MailSize {
    std::size_t operator()(const Mail& mail) const { return mail.parcel ? mail.parcel->bytes : 0; }
  };

  std::size_t add_mail(Mail mail, Wakeups& wakeups);
  void await_events();
  void read_mail();
  void hand_over_parcels();
  void gather_more_mail();
  bool has_work() const;
  void run_next_work();
  void run_work(Work kind);
  void release_publishers();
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
  std::function<void(std::span<const SharedParcel>)> receiver_;
  std::vector<Mail> mail_;
  std::vector<SharedParcel> parcels_;
  std::deque<Task> paused_publishers_;
  Timer shrink_timer_{Waker::to<&Loop::shrink_mailbox>(*this)};
  double jitter_ = 0;
  std::uint32_t turn_number_ = 1;
  std::size_t turns_behind_ = 0;  // In a row, in which the reactor left handlers waiting.
  bool stopped_ = false;
};

/// The loops of one node. They share one answer to "is there room to publish?".
///
/// Threads: add() during start-up; then any.
class LoopGroup {
 public:
  /// With a `slice` of zero, each part of a turn takes a single step.
  explicit LoopGroup(const Clock& clock, Duration slice = kTimeSlice)
      : clock_{clock}, slice_{slice} {}

  /// Borrows `reactor`.
  Loop& add(Reactor& reactor);

  std::size_t size() const { return loops_.size(); }
  Loop& operator[](std::size_t index) const { return *loops_[index]; }
  const Clock& clock() const { return clock_; }

 private:
  friend class Loop;

  const Clock& clock_;
  const Duration slice_;
  std::vector<std::unique_ptr<Loop>> loops_;
  std::atomic<int> pauses_ = 0;
};

inline bool Loop::has_room() const { return group_.pauses_ <= 0; }

}  // namespace gyre
