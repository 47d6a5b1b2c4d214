#include "bench/queues/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <utility>

#include <fmt/format.h>

namespace gyre::bench {
namespace {

std::string key_of(const Comparison& comparison, const Contender& contender) {
  return fmt::format("{}/{}/{}", comparison.family, comparison.name, contender.name);
}

// Google Benchmark 1.8 replaced Run::error_occurred with Run::skipped.
template <class Run>
std::string error_of(const Run& run) {
  if constexpr (requires { run.error_message; }) {
    return run.error_message;
  } else {
    return run.skip_message;
  }
}

/// Keeps every round's nanoseconds per iteration, and prints only errors.
class Samples : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::string& key = run.run_name.function_name;
      if (const std::string error = error_of(run); !error.empty()) {
        fmt::print(stderr, "{}: {}\n", key, error);
        failed_ = true;
      } else {
        times_[key].push_back(run.GetAdjustedRealTime());
      }
    }
  }

  bool failed() const { return failed_; }

  double quantile(const std::string& key, double fraction) const {
    std::vector<double> times = times_.at(key);
    std::ranges::sort(times);
    const double rank = fraction * static_cast<double>(times.size() - 1);
    const auto below = static_cast<std::size_t>(rank);
    return std::lerp(times[below], times[std::min(below + 1, times.size() - 1)],
                     rank - std::floor(rank));
  }

 private:
  std::map<std::string, std::vector<double>> times_;
  bool failed_ = false;
};

std::string format_time(double nanoseconds) {
  if (nanoseconds >= 1e6) return fmt::format("{:.4g} ms", nanoseconds / 1e6);
  if (nanoseconds >= 1e4) return fmt::format("{:.3g} us", nanoseconds / 1e3);
  return fmt::format("{:.{}f} ns", nanoseconds, nanoseconds < 100 ? 1 : 0);
}

void print_table(const Comparisons& comparisons, const Samples& samples) {
  constexpr auto kRow = "| {:<50} | {:>15} | {:<10} | {:>15} | {:>5} |\n";
  fmt::print(kRow, "Case", "Gyre", "Rival", "Rival's", "Ratio");
  fmt::print("| {0:-<50} | {0:-<14}: | {0:-<10} | {0:-<14}: | {0:-<4}: |\n", "");

  std::map<std::pair<std::string, std::string>, std::vector<double>> ratios;
  for (const Comparison& comparison : comparisons) {
    const auto median = [&](const Contender& contender) {
      return samples.quantile(key_of(comparison, contender), 0.5);
    };
    const auto cell = [&](const Contender& contender) {
      const std::string key = key_of(comparison, contender);
      const double spread = (samples.quantile(key, 0.75) - samples.quantile(key, 0.25)) / 2;
      return fmt::format("{} ±{:.0f}%", format_time(median(contender) / comparison.operations),
                         100 * spread / median(contender));
    };
    const std::string name = fmt::format("{}/{}", comparison.family, comparison.name);
    const Contender& ours = comparison.contenders.front();
    if (comparison.contenders.size() == 1) fmt::print(kRow, name, cell(ours), "", "", "");
    for (std::size_t i = 1; i < comparison.contenders.size(); ++i) {
      const Contender& rival = comparison.contenders[i];
      const double ratio = median(ours) / median(rival);
      ratios[{comparison.family, rival.name}].push_back(ratio);
      fmt::print(kRow, name, cell(ours), rival.name, cell(rival), fmt::format("{:.2f}", ratio));
    }
  }

  for (const auto& [group, values] : ratios) {
    double logs = 0;
    for (const double ratio : values) logs += std::log(ratio);
    fmt::print(kRow, fmt::format("{}, geometric mean of {}", group.first, values.size()), "",
               group.second, "",
               fmt::format("{:.2f}", std::exp(logs / static_cast<double>(values.size()))));
  }
}

}  // namespace

bool run_comparisons(const Comparisons& comparisons, int rounds,
                     std::chrono::milliseconds time_per_run) {
  Samples samples;
  for (int round = 0; round < rounds; ++round) {
    fmt::print(stderr, "round {} of {}\n", round + 1, rounds);
    benchmark::ClearRegisteredBenchmarks();
    for (const Comparison& comparison : comparisons) {
      for (std::size_t i = 0; i < comparison.contenders.size(); ++i) {
        // They take turns at going first.
        const Contender& contender =
            comparison.contenders[(i + round) % comparison.contenders.size()];
        auto* entry =
            benchmark::RegisterBenchmark(key_of(comparison, contender).c_str(), contender.run);
        if (comparison.self_timed) {
          entry->UseManualTime()->Iterations(1);
        } else {
          entry->UseRealTime()->MinTime(std::chrono::duration<double>{time_per_run}.count());
        }
      }
    }
    benchmark::RunSpecifiedBenchmarks(&samples);
    if (samples.failed()) return false;
  }

  fmt::print("Medians of {} rounds of at least {} ms, ± half the interquartile range.\n", rounds,
             time_per_run.count());
  fmt::print("A ratio below 1 means that Gyre takes less time.\n\n");
  print_table(comparisons, samples);
  return true;
}

}  // namespace gyre::bench
