#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "server/hub/congested_channels.hpp"
#include "server/hub/delivery.hpp"
#include "server/hub/metering.hpp"
#include "server/hub/pattern_scope.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

class GapNotifier;
class Tracer;

/// A byte count with hysteresis: it becomes too high above its limit, and stays so until it has
/// fallen to half.
class Watermark {
 public:
  explicit Watermark(std::size_t limit) : limit_{limit} {}

  bool is_too_high() const { return is_too_high_; }

  /// Each returns whether is_too_high() has changed.
  bool add(std::size_t bytes) {
    bytes_ += bytes;
    return bytes_ > limit_ && !std::exchange(is_too_high_, true);
  }
  bool remove(std::size_t bytes) {
    bytes_ -= bytes;
    return bytes_ <= limit_ / 2 && std::exchange(is_too_high_, false);
  }

 private:
  const std::size_t limit_;
  std::size_t bytes_ = 0;
  bool is_too_high_ = false;
};

/// What the fan-outs of one loop share.
struct alignas(64) FanoutContext {
  /// When a loop's backlogs hold more than this, all publishers are paused, as for a full mailbox.
  static constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;

  Loop& loop;
  CongestedChannels& congested;
  GapNotifier& gap_notifier;
  Tracer& tracer;
  const PatternScope& pattern_scope;
  const DeliveryRun::Limits run_limits;
  const std::chrono::milliseconds max_lag;
  Watermark backlog_memory{kMaxBacklogBytes};
  std::size_t backlogs = 0;
};

/// The events of one channel that wait for its subscribers on one loop. They are grouped into runs
/// as late as possible, which makes the runs long.
///
/// Threads: that loop's. Ownership: borrows the context and the channel's name.
class FanoutBacklog {
 public:
  /// When each subscriber has more than this waiting, the channel is congested and its publishers
  /// are paused.
  static constexpr std::size_t kCongestedBytes = std::size_t{1} << 20;

  struct Entry {
    Entry(std::span<const SharedParcel> events, DeliveryRun::Limits limits)
        : parcels{events.begin(), events.end()}, run{parcels, limits} {}

    const std::vector<SharedParcel> parcels;
    DeliveryRun run;
    SentCounter sent{run};
    metrics::Stopwatch since_start;
  };

  FanoutBacklog(FanoutContext& context, CongestedChannels::Name channel)
      : context_{context}, channel_{channel} {
    ++context_.backlogs;
  }
  ~FanoutBacklog();

  bool empty() const { return runs_.empty() && ungrouped_.empty(); }
  void add(std::span<const SharedParcel> parcels);

  void group_into_runs();
  std::size_t run_count() const { return runs_.size(); }
  /// Index 0 is the oldest run. The reference is valid until that run is removed.
  Entry& operator[](std::size_t index) { return runs_[index]; }
  /// How many of the oldest runs it takes to reach `bytes`, or else all. As in a writer's queue, a
  /// large message counts for only a part of its size.
  std::size_t runs_to_reach(std::size_t bytes) const;
  void remove_runs(std::size_t count);

 private:
  void subtract_sizes(std::span<const SharedParcel> parcels);

  FanoutContext& context_;
  const CongestedChannels::Name channel_;
  Watermark unsent_{kCongestedBytes};
  std::deque<Entry> runs_;
  std::vector<SharedParcel> ungrouped_;
};

}  // namespace gyre
