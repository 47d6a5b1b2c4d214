#pragma once

#include <chrono>
#include <cstdint>

namespace gyre {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;

/// Time as an input, so that tests and the simulation can supply their own.
///
/// Threads: any.
class Clock {
 public:
  virtual ~Clock() = default;

  /// Monotonic time, for deadlines.
  virtual TimePoint now() const = 0;
  /// Wall-clock time, for values that other machines compare: expiry times and timestamps.
  virtual std::int64_t unix_millis() const = 0;

  std::int64_t unix_seconds() const { return unix_millis() / 1000; }
};

class SystemClock final : public Clock {
 public:
  TimePoint now() const override { return std::chrono::steady_clock::now(); }

  std::int64_t unix_millis() const override {
    const auto elapsed = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count();
  }
};

}  // namespace gyre
