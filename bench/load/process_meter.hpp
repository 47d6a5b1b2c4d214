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
  std::map<int, Duration> processes;  // By id.
  std::map<int, Duration> threads;    // By id. A thread that has ended is not listed.
};

/// Reads the CPU time and memory of the server's processes, summed. It returns nothing if there are
/// no processes, or once one of them has ended.
class ProcessMeter {
 public:
  /// Throws Failure if one of them cannot be read.
  explicit ProcessMeter(std::vector<int> pids);

  std::optional<CpuTimes> cpu() const;
  std::optional<std::uint64_t> resident_bytes() const;

  // These throw Failure if a process has ended.

  /// The total of cpu(), for one system call a process. It may lag by a scheduler tick.
  Duration total_cpu() const;
  /// The most resident memory since reset_peak().
  std::uint64_t peak_resident_bytes() const;
  void reset_peak() const;

 private:
  std::vector<int> pids_;
};

/// The CPU time of this process.
Duration own_cpu();

}  // namespace gyre::load
