#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "proto/messages.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// Implements `shared_position_sync`: picks one subscriber to check the stream's position for the
/// others. A check counts only for subscribers at the same position, because one that subscribed
/// after a loss would not notice it.
///
/// Threads: any. A race only causes an extra check.
class SharedPositionCheck {
 public:
  /// Whether nobody has begun to check `position` within `interval`, so that the caller must.
  bool claim(const proto::StreamPosition& position, TimePoint now, Duration interval) {
    const std::uint64_t digest = std::hash<std::string>{}(position.epoch) + position.offset;
    if (digest_ == digest && now - time_.load() <= interval) return false;
    time_ = now;
    digest_ = digest;
    return true;
  }

 private:
  std::atomic<std::uint64_t> digest_ = 0;
  std::atomic<TimePoint> time_;
};

}  // namespace gyre
