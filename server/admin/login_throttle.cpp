#include "server/admin/login_throttle.hpp"

#include <algorithm>

namespace gyre::admin {

std::optional<Duration> LoginThrottle::attempt(const std::string& source, bool is_correct,
                                               TimePoint now) {
  const std::lock_guard lock{mutex_};
  TimePoint& cleared = cleared_at(source, now);
  const TimePoint allowed = cleared - (kFreeAttempts - 1) * kInterval;
  if (now < allowed) return allowed - now;

  if (is_correct) {
    cleared_at_.erase(source);
  } else {
    cleared = std::max(cleared, now) + kInterval;
  }
  return std::nullopt;
}

TimePoint& LoginThrottle::cleared_at(const std::string& source, TimePoint now) {
  if (now >= next_sweep_) {
    std::erase_if(cleared_at_, [now](const auto& entry) { return entry.second <= now; });
    next_sweep_ = now + kInterval;
  }
  const bool fits = cleared_at_.size() < kMaxSources || cleared_at_.contains(source);
  return fits ? cleared_at_[source] : overflow_cleared_at_;
}

}  // namespace gyre::admin
