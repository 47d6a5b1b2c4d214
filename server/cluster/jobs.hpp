#pragma once

#include <chrono>
#include <utility>
#include <vector>

#include "server/runtime/async.hpp"

namespace gyre::cluster {

/// Owns coroutines that nobody awaits. Destroying it cancels them.
///
/// Threads: its loop's.
class Jobs {
 public:
  explicit Jobs(Loop& loop) : loop_{loop} {}

  void keep(Async<> job) {
    if (!job.running()) return;
    jobs_.push_back(std::move(job));
    if (!sweep_.pending()) loop_.schedule(sweep_, kSweepInterval);
  }

 private:
  static constexpr std::chrono::milliseconds kSweepInterval{250};

  void sweep() {
    std::erase_if(jobs_, [](const Async<>& job) { return !job.running(); });
    if (!jobs_.empty()) loop_.schedule(sweep_, kSweepInterval);
  }

  Loop& loop_;
  std::vector<Async<>> jobs_;
  Timer sweep_{Waker::to<&Jobs::sweep>(*this)};
};

}  // namespace gyre::cluster
