#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "server/backend/proxy.hpp"
#include "server/backend/semaphore.hpp"
#include "server/poll/poll_metrics.hpp"
#include "server/poll/polled_keys.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre {

class PolledChannel;
class SharedPolls;

/// Decides when one shared poll calls the backend, and makes the calls: a cycle over all keys in
/// each interval, and a poll at once for the keys that a client lacks.
///
/// A poll gets its keys only when it has a permit of `concurrency_limit`, and keeps the permit
/// until its answer has been delivered. So one that waits holds no memory.
///
/// Threads: the channel's home loop. Ownership: the channel's.
class Poller {
 public:
  Poller(SharedPolls& polls, Loop& loop, PolledChannel& channel, PolledKeys& keys)
      : polls_{polls}, loop_{loop}, channel_{channel}, keys_{keys} {}

  /// Starts whatever the keys need that is not running.
  void on_keys_changed();
  /// Brings the next cycle forward, though to no less than a second after the last one's start.
  void start_cycle_soon();

 private:
  // One slow poll does not hold up all newcomers, and yet a crowd's keys are gathered into batches.
  static constexpr std::size_t kMaxUrgentPolls = 4;

  Async<> run_cycles();
  Async<> run_cycle(TimePoint start);
  Async<> run_urgent_polls();
  Async<Permit> acquire(poll_metrics::Trigger trigger);
  Async<> poll(Questions questions, std::uint64_t epoch, Permit permit,
               poll_metrics::Trigger trigger);
  Async<Proxy::Answer> call(const Questions& questions, std::size_t count, Permit permit,
                            poll_metrics::Trigger trigger);

  SharedPolls& polls_;
  Loop& loop_;
  PolledChannel& channel_;
  PolledKeys& keys_;
  bool wants_cycle_soon_ = false;
  Alarm next_cycle_{loop_};
  Async<> cycles_;
  std::array<Async<>, kMaxUrgentPolls> urgent_polls_;
};

}  // namespace gyre
