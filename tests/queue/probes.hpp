#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include "queue/waker.hpp"

namespace gyre::testing {

/// Counts the calls of its waker, and does `action` in each.
struct WakeProbe {
  Waker waker() { return Waker::to<&WakeProbe::wake>(*this); }

  void wake() {
    ++wakes;
    if (action) action();
  }

  /// For a waker that another thread calls. A lost wake-up shows as a test that hangs.
  void await_wakes(int count) const {
    while (wakes < count) std::this_thread::yield();
  }

  std::atomic<int> wakes = 0;
  std::function<void()> action;
};

/// A move-only value that does `action` when it is destroyed.
class Tripwire {
 public:
  Tripwire() = default;
  explicit Tripwire(std::function<void()> action) : action_{new Action{std::move(action)}} {}

 private:
  using Action = std::function<void()>;
  struct Trip {
    void operator()(Action* action) const { (*std::unique_ptr<Action>{action})(); }
  };
  std::unique_ptr<Action, Trip> action_;
};

/// An item that tells who sent it, and which of that producer's it is.
struct Numbered {
  int producer = 0;
  int sequence = 0;
};

}  // namespace gyre::testing
