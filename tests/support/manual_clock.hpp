#pragma once

#include <atomic>

#include "server/runtime/clock.hpp"

namespace gyre::testing {

/// A clock that moves only when told to.
class ManualClock final : public Clock {
 public:
  static constexpr std::int64_t kStartUnixSeconds = 1'800'000'000;

  void advance(Duration duration) { elapsed_ += duration.count(); }

  TimePoint now() const override { return TimePoint{Duration{elapsed_}}; }
  std::int64_t unix_millis() const override {
    return kStartUnixSeconds * 1000 + elapsed_ / 1'000'000;
  }

 private:
  std::atomic<std::int64_t> elapsed_ = 0;
};

}  // namespace gyre::testing
