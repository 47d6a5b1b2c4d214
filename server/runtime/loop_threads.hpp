#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Loops on Asio, with a thread for each.
///
/// Threads: one, which is none of theirs.
class LoopThreads {
 public:
  LoopThreads(const Clock& clock, std::size_t count);
  ~LoopThreads() { stop(); }

  LoopGroup& loops() { return loops_; }

  void start();

  /// Runs `job` on every loop, and waits until each has called the task it was given. False if
  /// the deadline comes first.
  bool run_on_each(const std::function<void(Loop&, Task)>& job, TimePoint deadline);

  /// Ends the threads, then runs what the loops had left for each other.
  void stop();

 private:
  std::vector<std::unique_ptr<Reactor>> reactors_;
  LoopGroup loops_;
  std::vector<std::thread> threads_;
};

}  // namespace gyre
