#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/hub/congested_channels.hpp"
#include "server/hub/delivery.hpp"
#include "server/hub/metering.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// A number of bytes that is too high once it is over its limit, and until it is back at half.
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
struct FanoutContext {
  /// With more than this in all its backlogs, a loop counts as having a full mailbox.
  static constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;

  Loop& loop;
  CongestedChannels& congested;
  const Run::Limits run_limits;
  const std::chrono::milliseconds max_lag;
  Watermark backlog_memory{kMaxBacklogBytes};
};

/// The events of one channel that wait for its subscribers on one loop. They are cut into runs as
/// late as possible, so that the runs are long.
///
/// Threads: that loop's. Ownership: borrows the context and the channel's name.
class FanoutBacklog {
 public:
  /// With more than this to send to each subscriber, the channel is congested: its publishers wait.
  static constexpr std::size_t kCongestedBytes = std::size_t{1} << 20;

  struct Entry {
    Entry(std::span<const SharedParcel> events, Run::Limits limits)
        : parcels{events.begin(), events.end()}, run{parcels, limits} {}

    const std::vector<SharedParcel> parcels;
    Run run;
    SentCounter sent{run};
    metrics::Stopwatch since_start;
  };

  FanoutBacklog(FanoutContext& context, const std::string& channel)
      : context_{context}, channel_{channel} {}
  ~FanoutBacklog();

  bool empty() const { return runs_.empty() && uncut_.empty(); }
  void add(std::span<const SharedParcel> parcels);

  /// Cuts the events that were added since the last call into runs.
  void cut_runs();
  std::size_t run_count() const { return runs_.size(); }
  /// The oldest is the first. The reference is valid until that run is removed.
  Entry& operator[](std::size_t index) { return runs_[index]; }
  /// How many of the oldest runs it takes to reach `bytes`, or else all. As in a writer's queue, a
  /// large message counts for only a part of its size.
  std::size_t runs_to_reach(std::size_t bytes) const;
  void remove_runs(std::size_t count);

 private:
  void uncount(std::span<const SharedParcel> parcels);

  FanoutContext& context_;
  const std::string& channel_;
  Watermark unsent_{kCongestedBytes};
  std::deque<Entry> runs_;
  std::vector<SharedParcel> uncut_;
};

}  // namespace gyre
