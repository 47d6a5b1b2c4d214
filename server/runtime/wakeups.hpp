#pragma once

#include <vector>

#include "queue/waker.hpp"

namespace gyre {

/// Collects wakers under a lock, and calls them when it goes out of scope. Declare it before the
/// lock guard, so that no thread is woken while the lock is still held.
class Wakeups {
 public:
  Wakeups() = default;
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;

  ~Wakeups() {
    first_();
    for (const Waker waker : more_) waker();
  }

  void add(Waker waker) {
    if (!first_) {
      first_ = waker;
    } else if (waker) {
      more_.push_back(waker);
    }
  }

 private:
  Waker first_;  // Usually the only one, and then nothing is allocated.
  std::vector<Waker> more_;
};

}  // namespace gyre
