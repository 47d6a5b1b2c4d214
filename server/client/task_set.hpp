#pragma once

#include <list>
#include <utility>

#include "queue/waker.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// Owns coroutines that nobody awaits. Each costs O(1), however many others are running.
///
/// Threads: their loop's.
class TaskSet {
 public:
  /// `on_end` is called from inside the coroutine, so it may only arrange for remove_finished().
  void add(Async<> task, Waker on_end) {
    if (!task.running()) return;
    const auto place = tasks_.emplace(tasks_.end());
    *place = watch(std::move(task), place, on_end);
  }

  // Do not call these from inside one of the coroutines.

  void remove_finished() {
    while (!tasks_.empty() && !tasks_.front().running()) tasks_.pop_front();
  }
  void cancel_all() { tasks_.clear(); }

 private:
  using List = std::list<Async<>>;

  Async<> watch(Async<> task, List::iterator place, Waker on_end) {
    co_await task;
    tasks_.splice(tasks_.begin(), tasks_, place);
    on_end();
    co_return Done{};
  }

  List tasks_;  // The finished ones come first.
};

}  // namespace gyre
