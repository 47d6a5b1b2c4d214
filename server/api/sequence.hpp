#pragma once

#include <cstddef>
#include <deque>

#include "server/api/outcome.hpp"
#include "server/runtime/async.hpp"

namespace gyre::api {

/// How many parts of one request may wait for the engine at once.
inline constexpr std::size_t kMaxConcurrency = 64;

/// Whether a long request, having done `parts`, should let the loop serve its other connections.
constexpr bool turn_is_over(std::size_t parts) { return parts % 256 == 0; }

/// Runs `start(0)` to `start(count - 1)`, at most `concurrency` at a time, and hands each outcome
/// to `finish(index, outcome)` in that order.
template <class Start, class Finish>
Async<> run_sequence(Loop& loop, std::size_t count, std::size_t concurrency, Start start,
                     Finish finish) {
  std::deque<Async<Outcome>> under_way;
  std::size_t started = 0;
  const auto may_start = [&] {
    if (under_way.empty()) return true;
    // Without room, more publications would only join the one that is waiting for it.
    return started < count && under_way.size() < concurrency && under_way.front().running() &&
           loop.has_room();
  };

  for (std::size_t finished = 0; finished < count;) {
    while (may_start()) under_way.push_back(start(started++));
    Async<Outcome>& oldest = under_way.front();
    const Outcome outcome = co_await oldest;
    under_way.pop_front();
    finish(finished++, outcome);
    if (turn_is_over(finished)) co_await after_mail(loop);
  }
  co_return Done{};
}

}  // namespace gyre::api
