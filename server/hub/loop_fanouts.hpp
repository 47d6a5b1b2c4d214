#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "config/sections/client.hpp"
#include "server/hub/fanout.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// The Fanout of each channel that has subscribers on one loop. It routes the events in that loop's
/// mailbox to them.
///
/// Threads: that loop's (asserted). Ownership: borrows the subscribers and their channels.
class LoopFanouts {
 public:
  LoopFanouts(const config::Client& config, Loop& loop, CongestedChannels& congested);

  /// Returns whether it is the channel's first subscriber on this loop.
  bool add(Subscriber& subscriber, LiveChannel& channel);
  /// Returns whether it was the channel's last subscriber on this loop.
  bool remove(Subscriber& subscriber);

  void deliver(std::span<const SharedParcel> parcels);

 private:
  using Table = std::unordered_map<std::int64_t, Fanout>;

  Table& table_of(std::int64_t channel_id) {
    return tables_[static_cast<std::size_t>(channel_id) % tables_.size()];
  }

  FanoutContext context_;
  std::array<Table, 64> tables_;  // Several tables keep each rehash short.
};

}  // namespace gyre
