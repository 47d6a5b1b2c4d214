#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <boost/intrusive/list.hpp>

#include "queue/waker.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The base of objects that are in at most one list. They leave it in O(1), also when destroyed.
using ListHook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class T>
using IntrusiveList = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;

/// A callback that waits on a TimerWheel or in a WorkQueue. It allocates nothing, and destroying it
/// cancels it.
class Timer : public ListHook {
 public:
  explicit Timer(Waker on_due) : on_due_{on_due} {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  bool pending() const { return is_linked(); }
  void cancel() { unlink(); }

  /// Cancels the timer and runs its callback, which may destroy the timer.
  void fire() {
    cancel();
    Waker{on_due_}();
  }

 private:
  friend class TimerWheel;

  Waker on_due_;
  std::uint64_t tick_ = 0;
};

/// A hierarchical timer wheel with all the deadlines of one loop. Timers have a resolution of one
/// millisecond, and never fire early. Scheduling and cancelling are O(1). Each level has 64 slots,
/// and a slot spans the whole level below. When a slot's time comes, its timers either are due or
/// move to a lower level.
///
/// Threads: one.
class TimerWheel {
 public:
  explicit TimerWheel(TimePoint now) : origin_{now} {}

  /// Moves `timer` if it is pending. A deadline already past fires on the next millisecond.
  void schedule(Timer& timer, TimePoint deadline);

  /// Removes the timers that are due by `now`, earliest first. They stay pending until fired.
  [[nodiscard]] IntrusiveList<Timer> advance(TimePoint now);

  /// When advance() next has work, which is no later than the earliest deadline. Empty if no timer
  /// is pending.
  std::optional<TimePoint> next_deadline();

 private:
  static constexpr unsigned kSlotBits = 6;
  static constexpr unsigned kLevels = 8;  // 2^48 ms: more than a TimePoint can express.

  struct Level {
    std::uint64_t occupied = 0;  // One bit per slot. next_slot() clears those of emptied slots.
    std::array<IntrusiveList<Timer>, 1U << kSlotBits> slots;
  };

  struct NextSlot {
    IntrusiveList<Timer>* timers;
    std::uint64_t tick;
  };

  void insert(Timer& timer);
  std::optional<NextSlot> next_slot();

  const TimePoint origin_;
  std::uint64_t tick_ = 0;
  std::array<Level, kLevels> levels_;
};

}  // namespace gyre
