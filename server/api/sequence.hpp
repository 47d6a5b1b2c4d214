#pragma once

#include <cstddef>
#include <deque>
#include <utility>

#include "server/api/outcome.hpp"
#include "server/runtime/async.hpp"

namespace gyre::api {

/// How many parts of one request may wait for the engine at once.
inline constexpr std::size_t kMaxConcurrency = 64;

/// Small publications run one after another up to this many bytes, whatever the time, so that they
/// reach their subscribers in one write. A part that may take long has this cost by itself.
inline constexpr std::size_t kMaxCostPerStep = std::size_t{32} << 10;
/// What a publication costs besides its bytes.
inline constexpr std::size_t kCostOfPublish = 64;

/// Runs `start(0)` to `start(count - 1)`, at most `concurrency` at a time, and hands each outcome
/// to `finish(index, outcome)` in that order. It runs in time slices for Work::api, and looks at
/// the time whenever `cost_of(index)` has added up to kMaxCostPerStep.
template <class Cost, class Start, class Finish>
Async<> run_sequence(Loop& loop, std::size_t count, std::size_t concurrency, Cost cost_of,
                     Start start, Finish finish) {
  std::deque<Async<Outcome>> under_way;
  std::size_t started = 0;
  std::size_t cost = 0;
  const auto fits_step = [&] { return cost + cost_of(started) < kMaxCostPerStep; };
  const auto may_start = [&] {
    if (under_way.empty()) return true;
    // Without room, more publications would only join the one that is waiting for it. A part that
    // has used up the slice is busy with a large result, and more of those would only take memory.
    return started < count && under_way.size() < concurrency && under_way.front().running() &&
           loop.can_publish() && (fits_step() || loop.has_time_for(Work::api));
  };

  for (std::size_t finished = 0; finished < count;) {
    if (started < count && !fits_step()) {
      co_await MaybeYield{loop, Work::api};
      cost = 0;
    }
    for (; may_start(); ++started) {
      cost += cost_of(started);
      under_way.push_back(start(started));
    }
    Async<Outcome>& oldest = under_way.front();
    Outcome outcome = co_await oldest;
    under_way.pop_front();
    finish(finished++, std::move(outcome));
  }
  co_return Done{};
}

}  // namespace gyre::api
