#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "server/engine/engine.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// Waits for concurrent engine calls whose results matter only if they are errors.
///
/// Threads: the loop's. The completions may be called on any thread.
class CallGroup {
 public:
  explicit CallGroup(Loop& loop) : loop_{loop} {}

  /// Returns the completion for one more call.
  template <class T = Done>
  EngineCompletion<T> add() {
    return [done = results_.emplace_back(loop_).completion()](const EngineResult<T>& result) {
      result ? done(Done{}) : done(result.error());
    };
  }

  /// Completes when all calls have, with the error of the first one that failed.
  Async<EngineResult<Done>> wait() {
    EngineResult<Done> result = Done{};
    for (Future<EngineResult<Done>>& future : results_) {
      const EngineResult<Done> next = co_await future;
      if (result) result = next;
    }
    co_return result;
  }

 private:
  Loop& loop_;
  std::vector<Future<EngineResult<Done>>> results_;
};

/// Returns a completion that must be called `count` times, on any threads. The last call completes
/// `done`, with the first error if there was one.
inline EngineCompletion<Done> join_completions(std::size_t count, EngineCompletion<Done> done) {
  struct State {
    std::mutex mutex;
    std::size_t calls = 0;
    EngineResult<Done> result = Done{};
  };
  return [count, state = std::make_shared<State>(),
          done = std::move(done)](const EngineResult<Done>& result) {
    {
      const std::lock_guard lock{state->mutex};
      if (state->result) state->result = result;
      if (++state->calls < count) return;
    }
    done(state->result);
  };
}

}  // namespace gyre
