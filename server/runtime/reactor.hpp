#pragma once

#include <optional>

#include "server/runtime/clock.hpp"

namespace gyre {

/// A loop's source of I/O events: Asio in the server, nothing at all in a simulation.
class Reactor {
 public:
  /// A poll takes this many time slices, or one more. The steps that it defers get as many again.
  static constexpr int kSlicesPerPoll = 3;

  virtual ~Reactor() = default;

  /// Runs a bounded number of the handlers that are ready, without blocking.
  virtual void poll() = 0;

  /// Blocks until a handler is ready, wake() is called or `deadline` passes, and then polls.
  virtual void wait(std::optional<TimePoint> deadline) = 0;

  /// Any thread. Ends the current wait(), or the next one if none is in progress.
  virtual void wake() = 0;

  /// Whether the caller is an I/O handler and the poll still has time for work done inline.
  virtual bool has_time() const { return false; }
  /// Whether the last poll ran out of time, and may have left sockets waiting.
  virtual bool is_behind() const { return false; }
};

}  // namespace gyre
