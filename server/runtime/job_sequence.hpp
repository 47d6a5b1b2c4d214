#pragma once

#include <deque>
#include <functional>
#include <utility>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Runs jobs that arrive by a loop's mailbox, each to its end before the next begins. They run at
/// once while the mailbox's time slice lasts, and from then on as Work of one kind.
///
/// Threads: its loop's. Ownership: borrows the loop.
class JobSequence {
 public:
  /// Takes one short step, and returns whether there is another.
  using Job = std::function<bool()>;

  JobSequence(Loop& loop, Work kind) : loop_{loop}, kind_{kind} {}

  /// Call it only from a task of the mailbox.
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
