#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gyre::bench {

/// Threads that do one job together, again and again, so that no iteration pays for creating them.
class ThreadGroup {
 public:
  /// `job` is given each thread's index.
  ThreadGroup(int size, std::function<void(int)> job);
  ~ThreadGroup();

  /// Has every thread do the job once, and waits for them all.
  void run();

 private:
  void serve(int index);

  const std::function<void(int)> job_;
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  std::uint64_t run_count_ = 0;
  std::size_t working_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace gyre::bench
