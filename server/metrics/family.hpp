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
}  // namespace prometheus

// Where the numbers are kept. Every thread has a sheet of cells that only it writes, so counting is
// a load and a store. A reader adds up the sheets, and waits for none of their threads.

namespace gyre::metrics {

using Cell = std::uint64_t;

/// For a cell of the calling thread.
inline void increase(Cell& cell, std::uint64_t amount) {
  const std::atomic_ref<Cell> shared{cell};
  shared.store(shared.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// A label, and the bound on its values. Any beyond that is counted as "other".
struct Label {
  std::string_view name;
  /// An enumeration picks from these by its number. A label with one and no room is a constant.
  std::vector<std::string> values;
  /// How many more it takes on, as they are first seen.
  std::size_t room = 0;
};

struct Description {
  enum class Zeros { hidden, shown };

  std::string_view name;
  std::string_view help;
  std::vector<Label> labels;
  /// Whether the series of the listed values are there before they are used. One with no
  /// labels always is.
  Zeros zeros = Zeros::hidden;
};

/// The series that share a name: one for each combination of its labels' values. Calls pick one by
/// an enumeration, a text or a numeric code for each label that is not constant.
///
/// Threads: any. Ownership: define it at namespace scope, since sheets cannot grow once in use.
class Family {
 public:
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  /// All families in Prometheus's text format. One thread at a time, with age_all().
  static std::string render_all();
  /// Makes summaries forget what they saw before the call before this one.
  static void age_all();

  /// Has a series appear before it is used, so that its first increase can be seen.
  template <class... Values>
  void show(const Values&... values) const {
    show_series(series_of(values...));
  }

 protected:
  Family(Description description, std::size_t cells_per_series);
  ~Family();

  template <class... Values>
  std::size_t series_of(const Values&... values) const {
    assert(sizeof...(values) == axis_count_);
    std::size_t series = 0;
    [[maybe_unused]] std::size_t axis = 0;
    ((series = series * sizes_[axis] + place_of(axis, values), ++axis), ...);
    assert(series < series_count_);
    return series;
  }

  /// The calling thread's.
  Cell* cells_of(std::size_t series) const {
    return (sheet_ != nullptr ? sheet_ : open_sheet()) + first_cell_ + series * cells_per_series_;
  }

  /// Adds to `sums` as many of the series' cells, from `first` on, of every thread.
  void add_up(std::size_t series, std::size_t first, std::span<Cell> sums) const;

  /// Those whose labels all have a value by now.
  std::vector<std::size_t> series() const;
  std::size_t series_count() const { return series_count_; }
  bool is_shown(std::size_t series) const { return shown_[series]; }
  void show_series(std::size_t series) const { shown_[series] = true; }

  /// With its name and help, or its labels, and no more.
  prometheus::MetricFamily blank_family() const;
  prometheus::ClientMetric blank_metric(std::size_t series) const;

 private:
  class Axis;
  static constexpr std::size_t kMaxAxes = 4;

  virtual void collect(std::vector<prometheus::MetricFamily>& out) const = 0;
  virtual void age() const {}

  template <class Enum>
    requires std::is_enum_v<Enum>
  static std::size_t place_of(std::size_t /*axis*/, Enum value) {
    return static_cast<std::size_t>(value);
  }
  std::size_t place_of(std::size_t axis, std::integral auto code) const {
    return place_of(axis, std::to_string(code));
  }
  std::size_t place_of(std::size_t axis, std::string_view text) const;

  static Cell* open_sheet();
  static inline constinit thread_local Cell* sheet_ = nullptr;

  // What counting reads comes first.
  std::size_t first_cell_;
  const std::size_t cells_per_series_;
  std::array<std::size_t, kMaxAxes> sizes_{};

  const Description description_;
  std::array<std::unique_ptr<Axis>, kMaxAxes> axes_;  // Of the labels that are not constant.
  std::size_t axis_count_ = 0;
  std::size_t series_count_ = 1;
  mutable std::vector<std::atomic<bool>> shown_;
};

}  // namespace gyre::metrics
