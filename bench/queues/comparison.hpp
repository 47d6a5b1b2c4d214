#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace gyre::bench {

struct Contender {
  std::string name;
  std::function<void(benchmark::State&)> run;
};

/// One row of the table: the same work done by several designs, of which Gyre's comes first.
struct Comparison {
  std::string family;
  std::string name;
  std::vector<Contender> contenders;
  /// The table gives wall time per iteration, divided by this.
  double operations = 1;
  /// One iteration a round, which reports its own time with SetIterationTime().
  bool self_timed = false;
};

using Comparisons = std::vector<Comparison>;

void add_writer_comparisons(Comparisons& comparisons);
void add_blocking_channel_comparisons(Comparisons& comparisons);
void add_async_channel_comparisons(Comparisons& comparisons);
void add_timed_waiter_comparisons(Comparisons& comparisons);
void add_mailbox_comparisons(Comparisons& comparisons);

/// Runs every contender once a round, so that drift in the machine's speed reaches all alike, and
/// prints a Markdown table of medians and ratios. Returns false if one of them reported an error.
bool run_comparisons(const Comparisons& comparisons, int rounds,
                     std::chrono::milliseconds time_per_run);

}  // namespace gyre::bench
