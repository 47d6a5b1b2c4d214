#pragma once

#include <utility>

#include "server/runtime/async.hpp"

namespace gyre::redis {

/// Lets one coroutine sleep until a time, or until something happens that it should look at.
///
/// Threads: the loop's.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : loop_{loop} {}

  Answer<Done> sleep_until(TimePoint deadline) {
    Answer<Done> answer{loop_};
    resume_ = answer.resumer();
    loop_.schedule(timer_, deadline);
    return answer;
  }

  /// Ends the sleep, if there is one, later in this turn of the loop.
  void ring() {
    if (resume_) loop_.defer(timer_);
  }

 private:
  void wake() { std::exchange(resume_, nullptr)(); }

  Loop& loop_;
  Task resume_;
  Timer timer_{Waker::to<&Alarm::wake>(*this)};
};

}  // namespace gyre::redis
