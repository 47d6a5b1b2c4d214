#include "server/metrics/family.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <stdexcept>
#include <utility>

namespace gyre::metrics {
namespace {

// Never freed, because a thread's counts must outlive the thread.
struct ThreadCells {
  Cell* cells;
  const ThreadCells* next;
};

constinit std::atomic<const ThreadCells*> newest_thread = nullptr;
constinit std::size_t cells_per_thread = 0;

std::vector<const Family*>& all_families() {
  static std::vector<const Family*> families;
  return families;
}

bool is_constant(const Label& label) { return label.values.size() == 1 && label.extra_values == 0; }

}  // namespace

// A label's values by index. Values are only ever added, so a lookup takes no lock.
class Family::LabelValues {
 public:
  explicit LabelValues(const Label& label) : values_{label.values}, used_{values_.size()} {
    values_.resize(values_.size() + label.extra_values);
    values_.emplace_back("other");
  }

  std::size_t size() const { return values_.size(); }
  bool has_value(std::size_t index) const { return index < used_ || index == other(); }
  const std::string& operator[](std::size_t index) const { return values_[index]; }

  std::size_t index_of(std::string_view text) {
    const std::size_t used = used_;
    if (const std::size_t index = find(text, used); index < used || used == other()) return index;
    if (text == values_.back()) return other();

    const std::lock_guard lock{adding_};
    const std::size_t index = find(text, used_);
    if (index == used_ && index != other()) {
      values_[index] = text;
      ++used_;
    }
    return index;
  }

 private:
  std::size_t other() const { return values_.size() - 1; }

  // Searches the first `among` values. Returns `among` if `text` is not one of them.
  std::size_t find(std::string_view text, std::size_t among) const {
    const auto known = std::span{values_}.first(among);
    return static_cast<std::size_t>(std::ranges::find(known, text) - known.begin());
  }

  std::vector<std::string> values_;
  std::atomic<std::size_t> used_;
  std::mutex adding_;
};

Family::Family(Description description, std::size_t cells_per_series)
    : first_cell_{cells_per_thread},
      cells_per_series_{cells_per_series},
      description_{std::move(description)} {
  if (newest_thread != nullptr) {
    throw std::logic_error{std::string{description_.name} + " is not defined at namespace scope"};
  }
  std::vector<std::size_t> listed{0};
  for (const Label& label : description_.labels) {
    if (is_constant(label)) continue;
    const std::size_t size = (axes_.at(axis_count_) = std::make_unique<LabelValues>(label))->size();
    sizes_[axis_count_++] = size;
    series_count_ *= size;
    for (const std::size_t outer : std::exchange(listed, {})) {
      for (std::size_t i = 0; i < label.values.size(); ++i) listed.push_back(outer * size + i);
    }
  }

  shown_ = std::vector<std::atomic<bool>>(series_count_);
  if (description_.labels.empty() || description_.zeros == Description::Zeros::shown) {
    for (const std::size_t series : listed) show_series(series);
  }
  cells_per_thread += series_count_ * cells_per_series_;
  all_families().push_back(this);
}

Family::~Family() = default;

// Most series are never used. With calloc(), their pages are never given memory.
Cell* Family::allocate_thread_cells() {
  thread_cells_ = static_cast<Cell*>(std::calloc(cells_per_thread, sizeof(Cell)));
  if (thread_cells_ == nullptr) throw std::bad_alloc{};
  auto* thread = new ThreadCells{thread_cells_, newest_thread};
  while (!newest_thread.compare_exchange_weak(thread->next, thread)) {
  }
  return thread_cells_;
}

std::size_t Family::index_of(std::size_t axis, std::string_view text) const {
  return axes_[axis]->index_of(text);
}

void Family::sum_threads(std::size_t series, std::size_t first, std::span<Cell> sums) const {
  for (const ThreadCells* thread = newest_thread; thread != nullptr; thread = thread->next) {
    Cell* cell = thread->cells + first_cell_ + series * cells_per_series_ + first;
    for (Cell& sum : sums) sum += std::atomic_ref<Cell>{*cell++}.load(std::memory_order_relaxed);
  }
}

std::vector<std::size_t> Family::series() const {
  std::vector<std::size_t> found{0};
  for (std::size_t axis = 0; axis < axis_count_; ++axis) {
    for (const std::size_t outer : std::exchange(found, {})) {
      for (std::size_t index = 0; index < sizes_[axis]; ++index) {
        if (axes_[axis]->has_value(index)) found.push_back(outer * sizes_[axis] + index);
      }
    }
  }
  return found;
}

prometheus::MetricFamily Family::blank_family(prometheus::MetricType type) const {
  return {
      .name = std::string{description_.name}, .help = std::string{description_.help}, .type = type};
}

prometheus::ClientMetric Family::blank_metric(std::size_t series) const {
  prometheus::ClientMetric metric;
  std::size_t axis = 0;
  std::size_t stride = series_count_;
  for (const Label& label : description_.labels) {
    if (is_constant(label)) {
      metric.label.push_back({std::string{label.name}, label.values.front()});
      continue;
    }
    const LabelValues& values = *axes_[axis++];
    stride /= values.size();
    metric.label.push_back({std::string{label.name}, values[series / stride % values.size()]});
  }
  std::sort(metric.label.begin(), metric.label.end());
  return metric;
}

std::string Family::render_all() {
  std::vector<prometheus::MetricFamily> families;
  for (const Family* family : all_families()) family->collect(families);
  std::erase_if(families, [](const auto& family) { return family.metric.empty(); });
  std::ranges::sort(families, {}, &prometheus::MetricFamily::name);
  return prometheus::TextSerializer{}.Serialize(families);
}

void Family::age_all() {
  for (const Family* family : all_families()) family->age();
}

}  // namespace gyre::metrics
