#pragma once

#include <coroutine>
#include <utility>

#include "server/runtime/async.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// An interruptible sleep for one coroutine. It ends at a deadline, or earlier on wake().
///
/// Threads: its loop's. Ownership: destroy it together with the sleeping coroutine, or after it.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : loop_{loop} {}

  struct Sleep : std::suspend_always {
    Alarm* alarm;
    void await_suspend(std::coroutine_handle<> sleeper) const { alarm->sleeper_ = sleeper; }
  };

  [[nodiscard]] Sleep sleep_until(TimePoint deadline) {
    loop_.schedule(timer_, deadline);
    return {{}, this};
  }

  /// Resumes the coroutine, if one is sleeping, after the caller has returned to the loop.
  void wake() {
    if (sleeper_) loop_.defer(timer_);
  }

 private:
  void resume() { std::exchange(sleeper_, {}).resume(); }

  Loop& loop_;
  std::coroutine_handle<> sleeper_;
  Timer timer_{Waker::to<&Alarm::resume>(*this)};
};

/// Waits for `delay`, and then for everything that is in the loop's mailbox at that time.
inline Async<> sleep_for(Loop& loop, Duration delay) {
  Alarm alarm{loop};
  co_await alarm.sleep_until(loop.now() + delay);
  co_return co_await after_mailbox(loop);
}

}  // namespace gyre
