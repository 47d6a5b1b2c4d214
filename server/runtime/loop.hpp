#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "queue/queue.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/flush_pass.hpp"
#include "server/runtime/reactor.hpp"
#include "server/runtime/timer_wheel.hpp"
#include "server/runtime/wakeups.hpp"

namespace gyre {

using Task = std::function<void()>;

/// Data sent to loops in bulk. Unlike a task, it counts toward back-pressure, and a loop takes
/// consecutive ones together.
struct Parcel {
  std::size_t bytes = 0;
};

using SharedParcel = std::shared_ptr<const Parcel>;

class LoopGroup;

/// One thread's event loop. A turn is: I/O, timers, the mailbox, what was deferred, and a slice of
/// the flush pass. It never waits for another loop.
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

  Loop(LoopGroup& group, std::size_t index, const Clock& clock, Reactor& reactor);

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

  /// False while any loop's mailbox is over its watermark.
  bool has_room() const;

  void wake();
  void stop();

  // This loop's thread.

  void set_receiver(std::function<void(std::span<const SharedParcel>)> receiver);

  /// Runs `task` in a later part of a turn in which has_room(), after those that asked before.
  /// Each publisher has at most one waiting.
  void when_room(Task task);

  /// Whether parcels are waiting in the mailbox.
  bool has_parcels() const { return mailbox_.bytes() > 0; }

  /// Fires `timer` as soon as all that is now in the mailbox has been dealt with, and no list is
  /// being walked.
  void defer(Timer& timer);

  void schedule(Timer& timer, TimePoint deadline);
  void schedule(Timer& timer, Duration delay) { schedule(timer, now() + delay); }

  /// A time between half of `interval` and all of it, so that clients who came together do not
  /// stay together.
  Duration jittered(Duration interval);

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
  void release_publishers();
  void shrink_mailbox();

  static inline thread_local Loop* current_ = nullptr;

  LoopGroup& group_;
  const std::size_t index_;
  const Clock& clock_;
  Reactor& reactor_;

  Queue<Mail, MailSize> mailbox_;
  std::atomic<bool> full_ = false;

  TimerWheel timers_;
  FlushPass flushes_;
  std::function<void(std::span<const SharedParcel>)> receiver_;
  std::vector<Mail> mail_;
  std::vector<SharedParcel> parcels_;
  std::deque<Task> paused_publishers_;
  IntrusiveList<Timer> deferred_;
  Timer shrink_timer_{Waker::to<&Loop::shrink_mailbox>(*this)};
  double jitter_ = 0;
  bool stopped_ = false;
};

/// The loops of one node. They share one answer to "is there room to publish?".
///
/// Threads: add() during start-up; then any.
class LoopGroup {
 public:
  explicit LoopGroup(const Clock& clock) : clock_{clock} {}

  /// Borrows `reactor`.
  Loop& add(Reactor& reactor);

  std::size_t size() const { return loops_.size(); }
  Loop& operator[](std::size_t index) const { return *loops_[index]; }
  const Clock& clock() const { return clock_; }

 private:
  friend class Loop;

  const Clock& clock_;
  std::vector<std::unique_ptr<Loop>> loops_;
  std::atomic<int> full_mailboxes_ = 0;
};

inline bool Loop::has_room() const { return group_.full_mailboxes_ <= 0; }

}  // namespace gyre
