#pragma once

#include <cstddef>
#include <functional>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Decides when to return freed memory to the system: after a burst, or after many clients left.
///
/// Trimming blocks every thread that allocates meanwhile, and the C library cannot tell cheaply
/// whether it is worthwhile. So it runs a few times after such a change, at growing intervals, and
/// then about once a minute while the process stays larger than it was at the start.
///
/// Threads: its loop's.
class HeapTrimmer {
 public:
  struct Usage {
    std::size_t resident_bytes = 0;
    std::size_t clients = 0;
  };

  HeapTrimmer(Loop& loop, std::function<Usage()> usage, Task release);

  void start();

 private:
  void sample();

  Loop& loop_;
  const std::function<Usage()> usage_;
  const Task release_;
  std::size_t initial_bytes_ = 0;
  std::size_t least_bytes_ = 0;   // Since the last change.
  std::size_t most_clients_ = 0;  // Since the last change.
  std::size_t samples_since_change_;
  Timer next_sample_{Waker::to<&HeapTrimmer::sample>(*this)};
};

}  // namespace gyre
