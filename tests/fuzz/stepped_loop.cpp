#include "tests/fuzz/stepped_loop.hpp"

#include <algorithm>

#include <boost/asio/io_context.hpp>

namespace gyre::fuzz {

void SteppedLoop::settle() {
  do {
    loop.post([] {});  // So that the turn does not wait for I/O.
    loop.turn();
  } while (io_context_of(loop).poll() > 0 || !loop.idle());
}

void SteppedLoop::pass(Duration duration) {
  for (const TimePoint end = clock.now() + duration; clock.now() < end; settle()) {
    const TimePoint next = std::min(end, loop.next_deadline().value_or(end));
    clock.advance(std::max(next - clock.now(), Duration{0}));
  }
}

}  // namespace gyre::fuzz
