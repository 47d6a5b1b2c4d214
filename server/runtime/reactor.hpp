#pragma once

#include <optional>

#include "server/runtime/clock.hpp"

namespace gyre {

/// A loop's source of I/O events: Asio in the server, nothing at all in a simulation.
class Reactor {
 public:
  /// The time slices that a poll may take. What its handlers defer gets as many.
  static constexpr int kSlicesPerPoll = 3;

  virtual ~Reactor() = default;

  /// Runs a bounded number of the handlers that are ready, without blocking.
  virtual void poll() = 0;

  /// Blocks until a handler is ready, wake() is called or `deadline` comes; then as poll().
  virtual void wait(std::optional<TimePoint> deadline) = 0;

  /// Any thread. Ends the current wait(), or else the next.
  virtual void wake() = 0;

  /// Whether the caller runs in an I/O handler, and no crowd of other handlers is waiting for it.
  virtual bool has_time() const { return false; }
  /// Whether the last poll ran out of time, and may have left handlers waiting.
  virtual bool is_behind() const { return false; }
};

}  // namespace gyre
