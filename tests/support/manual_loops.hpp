#pragma once

#include <algorithm>
#include <functional>

#include "server/runtime/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {

/// Loops with no thread and no I/O, which take a turn only when told to.
class ManualLoops : private Reactor {
 public:
  /// The clock stands still during a turn, so a time slice ends only if its length is zero.
  explicit ManualLoops(std::size_t count = 1, Duration slice = kTimeSlice) : group{clock, slice} {
    while (group.size() < count) group.add(*this);
  }

  Loop& operator[](std::size_t index) const { return group[index]; }

  /// Runs turns until no loop has anything to do at the current time.
  void settle() {
    do {
      for (Loop& loop : group) loop.turn();
    } while (!std::ranges::all_of(group, &Loop::idle));
  }

  /// Advances the clock, and settles at every deadline on the way. `at_each_stop` is called there,
  /// to simulate the outside world.
  void pass(Duration duration, const std::function<void()>& at_each_stop = [] {}) {
    for (const TimePoint end = clock.now() + duration; clock.now() < end;) {
      settle();
      at_each_stop();
      TimePoint next = end;
      for (Loop& loop : group) next = std::min(next, loop.next_deadline().value_or(end));
      clock.advance(std::max(next - clock.now(), Duration{0}));
    }
    settle();
    at_each_stop();
  }

  bool has_timers() {
    return std::ranges::any_of(group, [](Loop& loop) { return loop.next_deadline().has_value(); });
  }

  ManualClock clock;
  LoopGroup group;
  std::function<void()> on_poll = [] {};  ///< Simulates I/O handlers.

 private:
  void poll() override { on_poll(); }
  void wait(std::optional<TimePoint> /*deadline*/) override { on_poll(); }
  void wake() override {}
};

}  // namespace gyre::testing
