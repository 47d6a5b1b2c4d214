#include "server/trace/trace_buffer.hpp"

#include "server/trace/trace_json.hpp"

namespace gyre {

void TraceBuffer::add(const TraceEvent& event) {
  Budget& budget = budgets_[static_cast<std::size_t>(event.kind)];
  if (!budget.is_spent.load(std::memory_order_relaxed)) {
    const std::lock_guard lock{mutex_};
    if (!budget.is_spent) {
      const std::int64_t time_ms = clock_.unix_millis();
      events_.push_back({time_ms, trace_line(event, time_ms, node_name_)});
      budget.bytes += events_.back().json.size();
      budget.is_spent = ++budget.events == kMaxEvents || budget.bytes >= kMaxBytes;
      return;
    }
  }
  budget.dropped.fetch_add(1, std::memory_order_relaxed);
}

TraceBatch TraceBuffer::take() {
  const std::lock_guard lock{mutex_};
  TraceBatch batch{.number = ++batches_, .events = std::exchange(events_, {})};
  for (std::size_t kind = 0; kind < budgets_.size(); ++kind) {
    const std::uint64_t count = budgets_[kind].dropped.exchange(0);
    if (count > 0) batch.dropped.push_back({std::string{kTraceKinds[kind]}, count});
  }
  if (const TimePoint now = clock_.now(); now >= period_end_) {
    period_end_ = now + kPeriod;
    for (Budget& budget : budgets_) {
      budget.events = budget.bytes = 0;
      budget.is_spent = false;
    }
  }
  return batch;
}

}  // namespace gyre
