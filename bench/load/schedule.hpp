#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "bench/load/clock.hpp"
#include "bench/load/histogram.hpp"
#include "bench/load/plan.hpp"

namespace gyre::load {

/// When each message of one period should be sent. Latency is counted from that time, so a server
/// that holds up its publishers cannot hide the wait.
///
/// In an open loop the times are fixed beforehand. In a closed loop a message's time is when the
/// window had room for it.
class Schedule {
 public:
  /// An empty schedule.
  Schedule() = default;
  Schedule(const Load& load, Time start, Time end);

  /// Releases the messages whose time has come, given how many sent ones are `outstanding`.
  void advance(Time now, std::size_t outstanding);
  /// When advance() has more to release, if the clock decides that.
  Time next() const { return released_ < total_ ? time_of(released_) : Time::max(); }

  /// How many messages are released and not yet taken.
  std::uint64_t due() const { return released_ - taken_ + window_.size(); }
  /// Takes the oldest due message and returns its time.
  Time take();
  /// How many messages have yet to be taken, as far as is known.
  std::uint64_t left() const { return total_ - taken_ + window_.size(); }
  /// Drops every message that has not been taken.
  void clear();

  /// How long after their times advance() came to release the messages: the caller's own delay.
  const Histogram& lateness() const { return lateness_; }

 private:
  Time time_of(std::uint64_t index) const;

  Load load_;
  Time start_;
  Time end_;
  Histogram lateness_;

  // The open loop.
  std::uint64_t total_ = 0;
  std::uint64_t released_ = 0;
  std::uint64_t taken_ = 0;

  std::deque<Time> window_;  // The closed loop's due messages.
};

}  // namespace gyre::load
