#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

/// A group of loops with Asio reactors, and a thread for each.
///
/// Threads: one, which is not a loop's.
class LoopThreads {
 public:
  LoopThreads(const Clock& clock, std::size_t count);
  ~LoopThreads() { stop(); }

  LoopGroup& loops() { return loops_; }

  void start();

  /// Runs `job` on every loop, and waits until each has called the task that it was passed. Returns
  /// false if the deadline comes first.
  bool run_on_each(const std::function<void(Loop&, Task)>& job, TimePoint deadline);

  /// Joins the threads, then runs the tasks that the loops had still posted to each other.
  void stop();

 private:
  std::vector<std::unique_ptr<Reactor>> reactors_;
  LoopGroup loops_;
  std::vector<std::thread> threads_;
};

}  // namespace gyre
