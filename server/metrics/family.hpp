#pragma once

#include <array>
#include <atomic>
#include <cassert>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace prometheus {
struct ClientMetric;
struct MetricFamily;
enum class MetricType;
}  // namespace prometheus

// The storage of metrics. Every thread has an array of cells that only it writes, so counting is a
// plain load and store. A reader sums the arrays without waiting for any thread.

namespace gyre::metrics {

using Cell = std::uint64_t;

/// `cell` must belong to the calling thread.
inline void increase(Cell& cell, std::uint64_t amount) {
  const std::atomic_ref<Cell> shared{cell};
  shared.store(shared.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// A label with a bounded set of values. Any value beyond the bound is counted as "other".
struct Label {
  std::string_view name;
  /// An enumerator selects from these by its number. A label with one value and no extra values is
  /// constant, and calls do not pass it.
  std::vector<std::string> values;
  /// How many further values the label accepts, in the order in which they are first seen.
  std::size_t extra_values = 0;
};

struct Description {
  enum class Zeros { hidden, shown };

  std::string_view name;
  std::string_view help;
  std::vector<Label> labels;
  /// Whether the series of the listed values are exported before their first use. A family without
  /// labels always is.
  Zeros zeros = Zeros::hidden;
};

/// The series that share a name, one for each combination of its labels' values. A call selects a
/// series by passing an enumerator, a string or a number for each label that is not constant.
///
/// Threads: any. Ownership: define it at namespace scope, since a thread's cells cannot grow.
class Family {
 public:
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  /// Renders all families in Prometheus's text format. Calls of this and age_all() must not
  /// overlap.
  static std::string render_all();
  /// Slides the summaries' window: they forget what was observed before the previous call.
  static void age_all();

  /// Exports a series before its first use, so that a scraper sees its first increase.
  void show(const auto&... values) const { show_series(series_of(values...)); }

 protected:
  Family(Description description, std::size_t cells_per_series);
  ~Family();

  std::size_t series_of(const auto&... values) const {
    assert(sizeof...(values) == axis_count_);
    std::size_t series = 0;
    [[maybe_unused]] std::size_t axis = 0;
    ((series = series * sizes_[axis] + index_of(axis, values), ++axis), ...);
    assert(series < series_count_);
    return series;
  }

  /// The calling thread's cells for `series`.
  Cell* cells_of(std::size_t series) const {
    return (thread_cells_ != nullptr ? thread_cells_ : allocate_thread_cells()) + first_cell_ +
           series * cells_per_series_;
  }

  /// Adds every thread's cells for `series`, starting at cell `first`, to `sums`.
  void sum_threads(std::size_t series, std::size_t first, std::span<Cell> sums) const;

  /// The series whose labels all have a value so far.
  std::vector<std::size_t> series() const;
  std::size_t series_count() const { return series_count_; }
  bool is_shown(std::size_t series) const { return shown_[series]; }
  void show_series(std::size_t series) const { shown_[series] = true; }

  /// A family with only its name, help and type, and a metric with only its labels.
  prometheus::MetricFamily blank_family(prometheus::MetricType type) const;
  prometheus::ClientMetric blank_metric(std::size_t series) const;

 private:
  class LabelValues;
  static constexpr std::size_t kMaxAxes = 4;

  virtual void collect(std::vector<prometheus::MetricFamily>& out) const = 0;
  virtual void age() const {}

  template <class Enum>
    requires std::is_enum_v<Enum>
  static std::size_t index_of(std::size_t /*axis*/, Enum value) {
    return static_cast<std::size_t>(value);
  }
  std::size_t index_of(std::size_t axis, std::integral auto code) const {
    return index_of(axis, std::to_string(code));
  }
  std::size_t index_of(std::size_t axis, std::string_view text) const;

  static Cell* allocate_thread_cells();
  static inline constinit thread_local Cell* thread_cells_ = nullptr;

  // The members that counting reads come first, to share a cache line.
  std::size_t first_cell_;
  const std::size_t cells_per_series_;
  std::array<std::size_t, kMaxAxes> sizes_{};

  const Description description_;
  std::array<std::unique_ptr<LabelValues>, kMaxAxes> axes_;  // Of the labels that are not constant.
  std::size_t axis_count_ = 0;
  std::size_t series_count_ = 1;
  mutable std::vector<std::atomic<bool>> shown_;
};

}  // namespace gyre::metrics
