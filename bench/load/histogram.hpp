#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "bench/load/clock.hpp"

namespace gyre::load {

/// Counts durations in 60 KB, however many. A quantile is never too low, and under 1% too high.
class Histogram {
 public:
  void add(Duration duration) {
    const auto ticks = static_cast<std::uint64_t>(std::max<Duration::rep>(duration.count(), 0));
    const auto shift = static_cast<std::uint64_t>(std::bit_width(ticks / (2 * steps)));
    ++counts_[shift * steps + (ticks >> shift)];
    ++total_;
    max_ = std::max(max_, ticks);
  }

  /// The duration that `share` of them do not exceed. Nothing if there are none.
  std::optional<Duration> quantile(double share) const {
    if (total_ == 0) return std::nullopt;
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total_)));
    std::uint64_t bucket = 0;
    for (std::uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++bucket];
    const std::uint64_t shift = bucket < steps ? 0 : bucket / steps - 1;
    const std::uint64_t top = ((bucket - shift * steps + 1) << shift) - 1;
    return Duration{static_cast<Duration::rep>(std::min(top, max_))};
  }

 private:
  static constexpr std::uint64_t steps = 128;  // Buckets from one power of two to the next.

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(58 * steps);
  std::uint64_t total_ = 0;
  std::uint64_t max_ = 0;
};

}  // namespace gyre::load
