#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "config/config.hpp"
#include "server/hub/delivery.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

class Subscriber;
struct LiveChannel;

/// One channel's subscribers on one loop, in no order.
struct Fanout {
  LiveChannel& channel;
  std::vector<Subscriber*> subscribers;
};

/// Hands the events in one loop's mailbox to that loop's subscribers. Adding and removing one is
/// O(1), however many there are.
///
/// Threads: that loop's (asserted). Ownership: borrows the subscribers and their channels.
class Fanouts {
 public:
  Fanouts(const config::Client& config, Loop& loop);

  /// True if it is the channel's first subscriber on this loop.
  bool add(Subscriber& subscriber, LiveChannel& channel);
  /// True if it was the last.
  bool remove(Subscriber& subscriber);

  void deliver(std::span<const SharedParcel> parcels);

 private:
  static void look_ahead(std::span<Subscriber* const> coming);

  Loop& loop_;
  const Run::Limits run_limits_;
  const std::chrono::milliseconds max_lag_;
  std::unordered_map<std::int64_t, Fanout> by_channel_;
};

}  // namespace gyre
