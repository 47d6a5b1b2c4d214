#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "bench/load/clock.hpp"

namespace gyre::load {

/// CPU time so far, user and system, as the scheduler counts it: in nanoseconds, not ticks.
struct CpuTimes {
  Duration total{};
  std::map<int, Duration> threads;  // By id. One that has ended is only in the total.
};

/// Reads what the server's processes use, summed. It has no answer if there are no processes, or
/// once one of them has ended.
class Meter {
 public:
  /// Throws Failure if one of them cannot be read.
  explicit Meter(std::vector<int> pids);

  std::optional<CpuTimes> cpu() const;
  std::optional<std::uint64_t> resident_bytes() const;

 private:
  std::vector<int> pids_;
};

/// The CPU time of this process.
Duration own_cpu();

}  // namespace gyre::load
