#pragma once

#include <deque>
#include <functional>
#include <utility>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Runs jobs that arrive through a loop's mailbox in order, finishing each before the next starts.
/// They run inline while the mailbox's time slice lasts, and then in the queue for `kind`.
///
/// Threads: its loop's. Ownership: borrows the loop.
class JobSequence {
 public:
  /// Does one short step, and returns whether more steps remain.
  using Job = std::function<bool()>;

  JobSequence(Loop& loop, Work kind) : loop_{loop}, kind_{kind} {}

  /// Call it only from a task that was posted to the loop.
  void add(Job job) {
    jobs_.push_back(std::move(job));
    if (!next_slice_.pending()) loop_.slice_is_over() ? loop_.enqueue(kind_, next_slice_) : run();
  }

 private:
  void run() {
    do {
      if (!jobs_.front()()) jobs_.pop_front();
    } while (!jobs_.empty() && !loop_.slice_is_over());
    if (!jobs_.empty()) loop_.enqueue(kind_, next_slice_);
  }

  Loop& loop_;
  const Work kind_;
  std::deque<Job> jobs_;
  Timer next_slice_{Waker::to<&JobSequence::run>(*this)};
};

}  // namespace gyre
