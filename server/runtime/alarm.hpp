#pragma once

#include <coroutine>
#include <utility>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Lets one coroutine sleep until a deadline, or until it is told to look again.
///
/// Threads: its loop's. Ownership: it is destroyed with its sleeper, or after.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : loop_{loop} {}

  struct Sleep : std::suspend_always {
    Alarm* alarm;
    void await_suspend(std::coroutine_handle<> sleeper) const { alarm->sleeper_ = sleeper; }
  };

  [[nodiscard]] Sleep until(TimePoint deadline) {
    loop_.schedule(timer_, deadline);
    return {{}, this};
  }

  /// Wakes the sleeper, if there is one, once the caller has returned to the loop.
  void ring() {
    if (sleeper_) loop_.defer(timer_);
  }

 private:
  void wake() { std::exchange(sleeper_, {}).resume(); }

  Loop& loop_;
  std::coroutine_handle<> sleeper_;
  Timer timer_{Waker::to<&Alarm::wake>(*this)};
};

}  // namespace gyre
