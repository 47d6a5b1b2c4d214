#pragma once

#include <atomic>

#include "server/runtime/clock.hpp"

namespace gyre::testing {

/// A clock that moves only when told to.
class ManualClock final : public Clock {
 public:
  static constexpr std::int64_t kStartUnixSeconds = 1'800'000'000;

  void advance(Duration duration) { elapsed_ += duration.count(); }
  /// From now on each reading of now() also moves it, so that time slices end.
  void advance_on_reading(Duration step) { step_ = step.count(); }

  TimePoint now() const override { return TimePoint{Duration{elapsed_ += step_}}; }
  std::int64_t unix_millis() const override {
    return kStartUnixSeconds * 1000 + elapsed_ / 1'000'000;
  }

 private:
  mutable std::atomic<std::int64_t> elapsed_ = 0;
  std::int64_t step_ = 0;
};

}  // namespace gyre::testing
