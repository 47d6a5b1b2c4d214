#pragma once

#include <chrono>
#include <cstdint>

// What this process uses of its machine. Any thread.

namespace gyre::metrics {

/// Zero if /proc cannot be read.
std::uint64_t resident_bytes();

std::chrono::nanoseconds thread_cpu_time();

/// Ends the current interval of CPU measurement and starts the next. One thread only.
void sample_cpu();
/// CPU use over the last interval of sample_cpu(). One whole core is 100.
double cpu_percent();

/// Brings the `process_*` series up to date. With many sockets open, this can take a while.
void read_process();

}  // namespace gyre::metrics
