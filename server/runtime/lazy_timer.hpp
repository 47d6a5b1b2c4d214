#pragma once

#include <memory>

#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// A Timer that is allocated only while it is needed. It is for the timers that every connection
/// has and most never use: it takes 8 bytes instead of 40.
class LazyTimer {
 public:
  /// The timer to schedule. It calls `(owner.*Method)()`, which must be the same at every call.
  template <auto Method, class Owner>
  Timer& get(Owner& owner) {
    if (!timer_) timer_ = std::make_unique<Timer>(Waker::to<Method>(owner));
    return *timer_;
  }

  bool pending() const { return timer_ && timer_->pending(); }
  /// Also frees the timer. Its callback may call this.
  void cancel() { timer_.reset(); }

 private:
  std::unique_ptr<Timer> timer_;
};

}  // namespace gyre
