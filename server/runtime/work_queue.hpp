#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "server/runtime/clock.hpp"
#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// The kinds of work that can arrive by the thousand. A loop has a queue for each, so that a burst
/// of one kind delays neither the other kinds nor the commands of established clients.
enum class Work : std::uint8_t {
  accept,         ///< New sockets, and their first input.
  tls_handshake,  ///< The key exchange and signature of a new TLS connection.
  connect,        ///< Authenticating new clients, and subscribes that come in a burst.
  input,          ///< What is left of a client's input after its share of a turn.
  output,         ///< Writing to sockets that were full and have room again.
  query,          ///< Presence, history and recovery, whose replies may be large.
  fan_out,        ///< Events for channels with many subscribers.
  api,            ///< Server API calls that are long or come in a burst.
  order,          ///< Acting on many connections: orders, ban checks, reports.
  close,          ///< Tearing down connections and their subscriptions.
  maintenance,    ///< Expiry, sweeps and other work that nobody waits for.
};

inline constexpr std::size_t kWorkKinds = static_cast<std::size_t>(Work::maintenance) + 1;

/// The length of a time slice. A shorter one does not improve a busy loop's latency, and makes its
/// writes smaller.
inline constexpr Duration kTimeSlice = std::chrono::microseconds{200};

/// Tracks whether one part of a turn has used up its time.
class TimeSlice {
 public:
  TimeSlice(const Clock& clock, Duration length) : clock_{clock}, length_{length} {}

  void restart() { end_ = clock_.now() + length_; }
  bool is_over() const { return clock_.now() >= end_; }

 private:
  const Clock& clock_;
  const Duration length_;
  TimePoint end_;
};

/// Jobs that wait for a loop's time, oldest first. A job is a Timer that its owner holds, so a
/// queue allocates nothing, is never longer than the number of owners, and forgets a job that is
/// destroyed.
///
/// Threads: one. A job may add, cancel or destroy any job, its own included.
class WorkQueue {
 public:
  bool empty() const { return jobs_.empty(); }

  /// Moves `job` to the back of this queue, from wherever it was waiting.
  void push(Timer& job) {
    job.cancel();
    jobs_.push_back(job);
  }
  void push_all(IntrusiveList<Timer>& jobs) { jobs_.splice(jobs_.end(), jobs); }

  /// Restarts `slice` and runs jobs until it is over, but always at least one. Jobs that are added
  /// meanwhile wait for the next call.
  void run(TimeSlice& slice) {
    if (jobs_.empty()) return;
    IntrusiveList<Timer> waiting;
    waiting.swap(jobs_);
    slice.restart();
    do {
      waiting.front().fire();
    } while (!waiting.empty() && !slice.is_over());
    jobs_.splice(jobs_.begin(), waiting);
  }

 private:
  IntrusiveList<Timer> jobs_;
};

}  // namespace gyre
