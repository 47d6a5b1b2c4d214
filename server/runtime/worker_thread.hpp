#pragma once

#include <optional>
#include <thread>
#include <type_traits>
#include <utility>

#include "queue/queue.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// A thread that runs blocking calls one at a time. The caller must limit how many it queues.
///
/// Threads: any loop's. Ownership: the destructor waits for the call that is under way.
class WorkerThread {
 public:
  ~WorkerThread() { tasks_.close(); }

  /// Calls `work` on the thread, and brings its result back to `loop`.
  template <class Function, class Result = std::invoke_result_t<Function>>
  Future<Result> run(Loop& loop, Function work) {
    Future<Result> future{loop};
    tasks_.add([call = std::move(work), done = future.completion()] { done(call()); });
    return future;
  }

 private:
  void serve() {
    while (tasks_.wait() == WaitResult::ready) {
      if (const std::optional<Task> task = tasks_.take()) (*task)();
    }
  }

  Queue<Task> tasks_;
  std::jthread thread_{[this] { serve(); }};
};

}  // namespace gyre
