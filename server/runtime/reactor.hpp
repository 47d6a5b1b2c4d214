#pragma once

#include <optional>

#include "server/runtime/clock.hpp"

namespace gyre {

/// A loop's source of I/O events: Asio in the server, nothing at all in a simulation.
class Reactor {
 public:
  virtual ~Reactor() = default;

  /// Runs a bounded number of the handlers that are ready, without blocking.
  virtual void poll() = 0;

  /// Blocks until a handler is ready, wake() is called or `deadline` comes; then as poll().
  virtual void wait(std::optional<TimePoint> deadline) = 0;

  /// Any thread. Ends the current wait(), or else the next.
  virtual void wake() = 0;
};

}  // namespace gyre
