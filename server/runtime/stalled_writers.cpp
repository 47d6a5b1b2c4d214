#include "server/runtime/stalled_writers.hpp"

#include <algorithm>

#include "server/runtime/queue_budget.hpp"

namespace gyre {
namespace {

// The budget takes a lock, so only a change of more than 1/16 (6%) is reported to it.
constexpr std::size_t kReportPrecision = 16;

}  // namespace

void StalledWriters::update(Writer& writer, std::size_t small_bytes,
                            const LargePacketChanges& large) {
  const auto found = reported_.find(&writer);
  const std::size_t before = found == reported_.end() ? 0 : found->second;
  const std::size_t change = std::max(before, small_bytes) - std::min(before, small_bytes);
  if (change <= before / kReportPrecision && large.empty()) return;

  if (small_bytes == 0) {
    reported_.erase(found);
  } else {
    reported_[&writer] = small_bytes;
  }
  if (budget_ != nullptr) budget_->update(loop_index_, writer, small_bytes, large);
}

StalledWriters::Totals StalledWriters::totals() const {
  Totals sum{.writers = std::ssize(reported_)};
  for (const auto& [writer, reported] : reported_) {
    sum.bytes += static_cast<std::int64_t>(writer->stalled_small_bytes());
  }
  if (budget_ != nullptr && loop_index_ == 0) {
    sum.bytes += static_cast<std::int64_t>(budget_->large_bytes());
  }
  return sum;
}

}  // namespace gyre
