#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "server/metrics/family.hpp"

// The kinds of metric. Defining one at namespace scope is enough to export it:
//
//     const metrics::Counter lost{{"gyre_events_lost_total", "Events given up."}};
//     lost.at().add();

namespace gyre::metrics {

/// Which optional measurements are taken. Plain counts are too cheap to need a switch. Set these
/// before the loops start.
struct Switches {
  bool enabled = false;  ///< Durations, and whatever else needs a clock.
  bool http_requests = false;
  bool recovered_publications = false;
};

inline constinit Switches switches;

/// A number that only grows.
class Counter final : public Family {
 public:
  /// One series, on the calling thread.
  struct Series {
    void add(std::uint64_t amount = 1) const { increase(cell, amount); }
    Cell& cell;
  };

  explicit Counter(Description description) : Family{std::move(description), 1} {}

  Series at(const auto&... values) const { return {*cells_of(series_of(values...))}; }

  /// Summed over all threads.
  std::uint64_t value(const auto&... values) const { return value_of(series_of(values...)); }
  /// Summed over all threads and series.
  std::uint64_t total() const;

 private:
  std::uint64_t value_of(std::size_t series) const;
  void collect(std::vector<prometheus::MetricFamily>& out) const override;
};

/// A number that threads raise and lower.
class Gauge final : public Family {
 public:
  /// One series, on the calling thread.
  struct Series {
    void add(std::int64_t amount) const {
      amount < 0 ? increase(cells[kDown], static_cast<Cell>(-amount))
                 : increase(cells[kUp], static_cast<Cell>(amount));
    }
    Cell* cells;
  };

  /// Adds one to a series until it is destroyed, which must happen on the same thread.
  class ScopedIncrement {
   public:
    explicit ScopedIncrement(Series series) : series_{series} { series_.add(1); }
    ScopedIncrement(const ScopedIncrement&) = delete;
    ScopedIncrement& operator=(const ScopedIncrement&) = delete;
    ~ScopedIncrement() { series_.add(-1); }

   private:
    Series series_;
  };

  explicit Gauge(Description description) : Family{std::move(description), 2} {}

  Series at(const auto&... values) const { return {cells_of(series_of(values...))}; }

  /// Summed over all threads.
  std::uint64_t value(const auto&... values) const { return value_of(series_of(values...)); }

 private:
  enum : std::size_t { kUp, kDown };

  std::uint64_t value_of(std::size_t series) const;
  void collect(std::vector<prometheus::MetricFamily>& out) const override;
};

/// A number that is kept elsewhere and copied here by any thread. It is not exported until set.
class Sampled final : public Family {
 public:
  enum class Type { gauge, counter };

  struct Series {
    void set(auto value) const { slot = static_cast<double>(value); }
    std::atomic<double>& slot;
  };

  explicit Sampled(Description description, Type type = Type::gauge);

  Series at(const auto&... values) const { return {values_[series_of(values...)]}; }

 private:
  void collect(std::vector<prometheus::MetricFamily>& out) const override;

  const Type type_;
  mutable std::vector<std::atomic<double>> values_;  // NaN means not set.
};

/// Counts how many values fell into each of a list of buckets.
class Histogram final : public Family {
 public:
  enum class Kind {
    count,
    seconds,
    /// Also exports a summary. That takes the name, and the histogram's name ends in `_histogram`.
    seconds_and_summary,
  };

  /// One series, on the calling thread.
  struct Series {
    void observe(std::uint64_t count) const { family.record(cells, count, 1); }
    /// Records `events` observations that took `time` in total.
    void observe(std::chrono::nanoseconds time, std::size_t events = 1) const {
      family.record(cells, time.count() < 0 ? 0 : static_cast<Cell>(time.count()), events);
    }
    const Histogram& family;
    Cell* cells;
  };

  /// `bounds` ascend, and are inclusive.
  Histogram(Description description, Kind kind, std::vector<double> bounds);

  Series at(const auto&... values) const { return {*this, cells_of(series_of(values...))}; }

 private:
  using Cells = std::vector<Cell>;

  // The cells of a series are the sum, the buckets and, for a summary, its finer buckets.
  std::size_t bucket_count() const { return bounds_.size() + 1; }
  Cells fine_buckets_of(std::size_t series) const;
  void record(Cell* cells, std::uint64_t sum, std::size_t events) const;
  void collect(std::vector<prometheus::MetricFamily>& out) const override;
  void age() const override;

  const Kind kind_;
  const std::vector<double> bounds_;
  std::vector<Cell> limits_;  // The bounds, in the unit of the cells.

  // The fine buckets of each series, as they were at the last two calls of age().
  mutable std::map<std::size_t, Cells> older_;
  mutable std::map<std::size_t, Cells> newer_;
};

/// Times one piece of work. While metrics are off it reads no clock and records nothing.
class Stopwatch {
 public:
  Stopwatch() {
    if (switches.enabled) start_ = Clock::now();
  }

  std::chrono::nanoseconds elapsed() const {
    return switches.enabled ? Clock::now() - start_ : Clock::duration{};
  }

  void record(const Histogram& histogram, const auto&... values) const {
    if (switches.enabled) histogram.at(values...).observe(elapsed());
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_;
};

}  // namespace gyre::metrics
