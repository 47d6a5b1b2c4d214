#include "server/metrics/instruments.hpp"

#include <prometheus/metric_family.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

namespace gyre::metrics {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();
constexpr double kNanosPerSecond = 1e9;
constexpr std::array kQuantiles{0.5, 0.99, 0.999};

// A summary's quantiles come from buckets too: eight to each doubling, from 128 ns to 137 s. The
// middle of one is within 6.25% of all that it holds.
constexpr int kStepBits = 3;
constexpr int kLowestBit = 7;
constexpr int kDoublings = 30;
constexpr std::size_t kSteps = 1 << kStepBits;
constexpr std::size_t kFineBuckets = kDoublings * kSteps;

std::size_t fine_bucket_of(std::uint64_t nanos) {
  constexpr std::uint64_t kLowest = 1 << kLowestBit;
  nanos = std::clamp(nanos, kLowest, (kLowest << kDoublings) - 1);
  const auto top_bit = static_cast<std::size_t>(std::bit_width(nanos)) - 1;
  return (top_bit - kLowestBit) * kSteps + (nanos >> (top_bit - kStepBits)) % kSteps;
}

double seconds_of(std::size_t fine_bucket) {
  const double within = 1 + (static_cast<double>(fine_bucket % kSteps) + 0.5) / kSteps;
  return std::ldexp(within, kLowestBit + static_cast<int>(fine_bucket / kSteps)) / kNanosPerSecond;
}

std::vector<ClientMetric::Quantile> quantiles_of(std::vector<Cell> fine_buckets) {
  std::partial_sum(fine_buckets.begin(), fine_buckets.end(), fine_buckets.begin());
  std::vector<ClientMetric::Quantile> quantiles;
  for (const double quantile : kQuantiles) {
    const auto rank =
        static_cast<Cell>(std::ceil(quantile * static_cast<double>(fine_buckets.back())));
    const auto bucket = std::ranges::lower_bound(fine_buckets, rank) - fine_buckets.begin();
    quantiles.push_back(
        {quantile, rank == 0 ? kAbsent : seconds_of(static_cast<std::size_t>(bucket))});
  }
  return quantiles;
}

double scale_of(Histogram::Kind kind) {
  return kind == Histogram::Kind::count ? 1 : kNanosPerSecond;
}

}  // namespace

std::uint64_t Counter::value_of(std::size_t series) const {
  Cell sum = 0;
  sum_threads(series, 0, {&sum, 1});
  return sum;
}

std::uint64_t Counter::total() const {
  Cell sum = 0;
  for (const std::size_t one : series()) sum += value_of(one);
  return sum;
}

void Counter::collect(std::vector<MetricFamily>& out) const {
  MetricFamily& family = out.emplace_back(blank_family(MetricType::Counter));
  for (const std::size_t one : series()) {
    const std::uint64_t value = value_of(one);
    if (value == 0 && !is_shown(one)) continue;
    family.metric.emplace_back(blank_metric(one)).counter.value = static_cast<double>(value);
  }
}

// Threads keep counting during the read, so a decrease may be seen without its earlier increase.
std::uint64_t Gauge::value_of(std::size_t series) const {
  std::array<Cell, 2> sums{};
  sum_threads(series, 0, sums);
  if (sums[kUp] > 0) show_series(series);
  return sums[kUp] - std::min(sums[kUp], sums[kDown]);
}

void Gauge::collect(std::vector<MetricFamily>& out) const {
  MetricFamily& family = out.emplace_back(blank_family(MetricType::Gauge));
  for (const std::size_t one : series()) {
    const auto value = static_cast<double>(value_of(one));
    if (is_shown(one)) family.metric.emplace_back(blank_metric(one)).gauge.value = value;
  }
}

Sampled::Sampled(Description description, Type type)
    : Family{std::move(description), 0}, type_{type}, values_(series_count()) {
  for (std::atomic<double>& value : values_) value = kAbsent;
}

void Sampled::collect(std::vector<MetricFamily>& out) const {
  MetricFamily& family = out.emplace_back(
      blank_family(type_ == Type::counter ? MetricType::Counter : MetricType::Gauge));
  for (const std::size_t one : series()) {
    const double value = values_[one];
    if (std::isnan(value)) continue;
    ClientMetric& metric = family.metric.emplace_back(blank_metric(one));
    metric.counter.value = metric.gauge.value = value;
  }
}

Histogram::Histogram(Description description, Kind kind, std::vector<double> bounds)
    : Family{std::move(description),
             2 + bounds.size() + (kind == Kind::seconds_and_summary ? kFineBuckets : 0)},
      kind_{kind},
      bounds_{std::move(bounds)} {
  for (const double bound : bounds_) {
    limits_.push_back(static_cast<Cell>(std::llround(bound * scale_of(kind_))));
  }
}

void Histogram::record(Cell* cells, std::uint64_t sum, std::size_t events) const {
  const std::uint64_t value = events == 1 ? sum : sum / events;
  std::size_t bucket = 0;
  while (bucket < limits_.size() && limits_[bucket] < value) ++bucket;
  increase(cells[0], sum);
  increase(cells[1 + bucket], events);
  if (kind_ == Kind::seconds_and_summary) {
    increase(cells[1 + bucket_count() + fine_bucket_of(value)], events);
  }
}

Histogram::Cells Histogram::fine_buckets_of(std::size_t series) const {
  Cells buckets(kFineBuckets);
  sum_threads(series, 1 + bucket_count(), buckets);
  return buckets;
}

void Histogram::age() const {
  if (kind_ != Kind::seconds_and_summary) return;
  older_ = std::exchange(newer_, {});
  for (const std::size_t one : series()) {
    Cells buckets = fine_buckets_of(one);
    if (std::ranges::max(buckets) > 0) newer_.emplace(one, std::move(buckets));
  }
}

void Histogram::collect(std::vector<MetricFamily>& out) const {
  MetricFamily histograms = blank_family(MetricType::Histogram);
  MetricFamily summaries = blank_family(MetricType::Summary);
  if (kind_ == Kind::seconds_and_summary) histograms.name += "_histogram";

  for (const std::size_t one : series()) {
    Cells cells(1 + bucket_count());
    sum_threads(one, 0, cells);
    const std::span buckets = std::span{cells}.subspan(1);
    std::partial_sum(buckets.begin(), buckets.end(), buckets.begin());
    const Cell count = buckets.back();
    const double sum = static_cast<double>(cells[0]) / scale_of(kind_);
    if (count == 0 && !is_shown(one)) continue;

    // The serializer adds the last bucket, which has no bound.
    auto& histogram = histograms.metric.emplace_back(blank_metric(one)).histogram = {count, sum};
    for (std::size_t i = 0; i < bounds_.size(); ++i) {
      histogram.bucket.push_back({buckets[i], bounds_[i]});
    }
    if (kind_ != Kind::seconds_and_summary) continue;

    Cells recent = fine_buckets_of(one);
    if (const auto old = older_.find(one); old != older_.end()) {
      std::ranges::transform(recent, old->second, recent.begin(), std::minus{});
    }
    summaries.metric.emplace_back(blank_metric(one)).summary = {count, sum,
                                                                quantiles_of(std::move(recent))};
  }
  out.push_back(std::move(histograms));
  out.push_back(std::move(summaries));
}

}  // namespace gyre::metrics
