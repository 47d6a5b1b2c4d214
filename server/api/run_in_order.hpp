#pragma once

#include <cstddef>
#include <deque>
#include <utility>

#include "server/runtime/async.hpp"

namespace gyre::api {

/// How many parts of one request may wait for the engine at once.
inline constexpr std::size_t kMaxConcurrency = 64;

/// Small publications run back to back up to this many bytes, even if the time slice ends, so that
/// they reach their subscribers in one write. A part that may take long is given this whole cost.
inline constexpr std::size_t kMaxCostPerStep = std::size_t{32} << 10;
/// The cost of a publication, in addition to its bytes.
inline constexpr std::size_t kCostOfPublish = 64;

/// Runs the coroutines `start(0)` to `start(count - 1)`, at most `concurrency` at a time, and calls
/// `finish(index, result)` in order of index. It runs in the API's time slices, and checks the time
/// whenever `cost_of(index)` has added up to kMaxCostPerStep.
template <class Cost, class Start, class Finish>
Async<> run_in_order(Loop& loop, std::size_t count, std::size_t concurrency, Cost cost_of,
                     Start start, Finish finish) {
  std::deque<decltype(start(0))> running;
  std::size_t started = 0;
  std::size_t cost = 0;
  const auto fits_step = [&] { return cost + cost_of(started) < kMaxCostPerStep; };
  const auto may_start = [&] {
    if (running.empty()) return true;
    // While the mailboxes are full, more publications would only wait beside the first. A part that
    // has used up the slice is busy with a large result, and starting more would only take memory.
    return started < count && running.size() < concurrency && running.front().running() &&
           loop.can_publish() && (fits_step() || loop.has_time_for(Work::api));
  };

  for (std::size_t finished = 0; finished < count;) {
    if (started < count && !fits_step()) {
      co_await MaybeYield{loop, Work::api};
      cost = 0;
    }
    for (; may_start(); ++started) {
      cost += cost_of(started);
      running.push_back(start(started));
    }
    auto& oldest = running.front();
    auto result = co_await oldest;
    running.pop_front();
    finish(finished++, std::move(result));
  }
  co_return Done{};
}

}  // namespace gyre::api
