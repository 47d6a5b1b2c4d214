#pragma once

#include <chrono>
#include <utility>
#include <vector>

#include "server/runtime/async.hpp"

namespace gyre::cluster {

/// Owns coroutines that nobody awaits. Destroying it cancels them.
///
/// Threads: its loop's.
class AsyncScope {
 public:
  explicit AsyncScope(Loop& loop) : loop_{loop} {}

  void spawn(Async<> coroutine) {
    if (!coroutine.running()) return;
    coroutines_.push_back(std::move(coroutine));
    if (!cleanup_timer_.pending()) loop_.schedule(cleanup_timer_, kCleanupInterval);
  }

 private:
  static constexpr std::chrono::milliseconds kCleanupInterval{250};

  void clean_up() {
    std::erase_if(coroutines_, [](const Async<>& coroutine) { return !coroutine.running(); });
    if (!coroutines_.empty()) loop_.schedule(cleanup_timer_, kCleanupInterval);
  }

  Loop& loop_;
  std::vector<Async<>> coroutines_;
  Timer cleanup_timer_{Waker::to<&AsyncScope::clean_up>(*this)};
};

}  // namespace gyre::cluster
