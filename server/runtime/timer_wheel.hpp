#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <boost/intrusive/list.hpp>

#include "queue/waker.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The base of objects that sit in at most one list, and leave it in O(1), also by dying.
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

  /// Cancels it and makes its call, which may destroy it.
  void fire() {
    cancel();
    Waker{on_due_}();
  }

 private:
  friend class TimerWheel;

  Waker on_due_;
  std::uint64_t tick_ = 0;
};

/// All the deadlines of one loop, to the millisecond, never early. Scheduling and cancelling are
/// O(1). Each level has 64 slots, each as long as the whole level below; when a slot's time comes,
/// its timers are due or move down.
///
/// Threads: one.
class TimerWheel {
 public:
  explicit TimerWheel(TimePoint now) : origin_{now} {}

  /// Moves `timer` if it is pending. A deadline already past fires on the next millisecond.
  void schedule(Timer& timer, TimePoint deadline);

  /// Takes out what is due by `now`, earliest first. Those timers stay pending until they are
  /// fired.
  [[nodiscard]] IntrusiveList<Timer> advance(TimePoint now);

  /// When advance() next has work: at or before the earliest deadline. Nothing if none is pending.
  std::optional<TimePoint> next_deadline();

 private:
  static constexpr unsigned kSlotBits = 6;
  static constexpr unsigned kLevels = 8;  // 2^48 ms: more than a TimePoint can express.

  struct Level {
    std::uint64_t occupied = 0;  // A bit per slot. Cancelling leaves it set until the next look.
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
