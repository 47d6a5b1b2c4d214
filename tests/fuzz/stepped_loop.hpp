#pragma once

#include <memory>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::fuzz {

/// A loop on Asio, which Beast needs to read frames, that takes turns only when told to.
struct SteppedLoop {
  /// Takes turns until there is nothing to do at the present time.
  void settle();
  /// Lets time pass, with a stop at every deadline.
  void pass(Duration duration);

  testing::ManualClock clock;
  const std::unique_ptr<Reactor> reactor = make_asio_reactor();
  LoopGroup group{clock};
  Loop& loop = group.add(*reactor);
  const Loop::Scope scope{loop};
};

}  // namespace gyre::fuzz
