#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/runtime/clock.hpp"
#include "server/trace/trace_batch.hpp"
#include "server/trace/trace_target.hpp"

namespace gyre {

/// Holds one trace's events on one node until they are collected. Each kind of event has its own
/// budget, so that a flood of deliveries cannot hide a refusal or a close. Events over the budget
/// are counted.
///
/// Threads: any. Ownership: borrows the clock.
class TraceBuffer {
 public:
  static constexpr std::chrono::seconds kPeriod{1};
  /// The budget of one kind for one period. The event that passes kMaxBytes is still kept.
  static constexpr std::size_t kMaxEvents = 100;
  static constexpr std::size_t kMaxBytes = std::size_t{64} << 10;

  TraceBuffer(TraceTarget target, std::string node_name, const Clock& clock)
      : target_{std::move(target)}, node_name_{std::move(node_name)}, clock_{clock} {}

  const TraceTarget& target() const { return target_; }

  void add(const TraceEvent& event);

  /// Empties the buffer. Only this renews the budgets, at most once in a period, so a buffer that
  /// nobody collects stops growing.
  TraceBatch take();

 private:
  struct Budget {
    std::size_t events = 0;
    std::size_t bytes = 0;
    std::atomic<bool> is_spent = false;  // This and the next are used without the lock.
    std::atomic<std::uint64_t> dropped = 0;
  };

  const TraceTarget target_;
  const std::string node_name_;
  const Clock& clock_;

  alignas(64) std::mutex mutex_;  // What follows is written often, and the target is read often.
  std::array<Budget, kTraceKinds.size()> budgets_;
  std::vector<TraceBatch::Event> events_;
  TimePoint period_end_ = clock_.now() + kPeriod;
  std::uint64_t batches_ = 0;
};

}  // namespace gyre
