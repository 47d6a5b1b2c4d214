#pragma once

#include <cstddef>
#include <functional>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Has freed memory handed back to the system after a burst, or after many clients have left.
///
/// That holds up whoever wants memory meanwhile, and the C library cannot say cheaply whether it
/// is worth it. So it is done a few times after such a change, at growing intervals, and then about
/// once a minute for as long as the process stays larger than it began.
///
/// Threads: its loop's.
class MemoryReturn {
 public:
  struct Usage {
    std::size_t resident_bytes = 0;
    std::size_t clients = 0;
  };

  MemoryReturn(Loop& loop, std::function<Usage()> usage, Task release);

  void start();

 private:
  void look();

  Loop& loop_;
  const std::function<Usage()> usage_;
  const Task release_;
  std::size_t first_bytes_ = 0;
  std::size_t least_bytes_ = 0;   // Since the last change.
  std::size_t most_clients_ = 0;  // Likewise.
  std::size_t looks_since_change_;
  Timer next_look_{Waker::to<&MemoryReturn::look>(*this)};
};

}  // namespace gyre
