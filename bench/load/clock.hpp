#pragma once

#include <chrono>

namespace gyre::load {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>{seconds});
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>{duration}.count();
}

}  // namespace gyre::load
