#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "server/runtime/clock.hpp"

namespace gyre::admin {

/// Allows each source (an address or a browser) five wrong passwords, and then one attempt a
/// minute.
///
/// It tracks up to kMaxSources. While the table is full, new sources share one count. No entry is
/// evicted to make room, since that would give an attacker more guesses.
///
/// Threads: any.
class LoginThrottle {
 public:
  static constexpr int kFreeAttempts = 5;
  static constexpr std::chrono::seconds kInterval{60};
  static constexpr std::size_t kMaxSources = 4096;

  /// Counts an attempt. If the source had none left, returns the time until the next one, and the
  /// caller must not reveal whether the password was correct.
  [[nodiscard]] std::optional<Duration> attempt(const std::string& source, bool is_correct,
                                                TimePoint now);

 private:
  TimePoint& cleared_at(const std::string& source, TimePoint now);

  std::mutex mutex_;
  // When the last of a source's wrong attempts expires. One expires in each kInterval.
  std::unordered_map<std::string, TimePoint> cleared_at_;
  TimePoint overflow_cleared_at_;
  TimePoint next_sweep_;
};

}  // namespace gyre::admin
