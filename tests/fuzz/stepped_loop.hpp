#pragma once

#include <memory>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::fuzz {

/// A loop that runs only when told to. Its reactor is Asio, which Beast needs to read frames.
struct SteppedLoop {
  /// Runs turns until there is nothing to do at the current time.
  void settle();
  /// Advances the clock, and settles at every deadline on the way.
  void pass(Duration duration);

  testing::ManualClock clock;
  const std::unique_ptr<Reactor> reactor = make_asio_reactor();
  LoopGroup group{clock};
  Loop& loop = group.add(*reactor);
  const Loop::Scope scope{loop};
};

}  // namespace gyre::fuzz
