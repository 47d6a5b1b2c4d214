#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "config/sections/client.hpp"
#include "server/hub/fanout.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Hands the events in one loop's mailbox to the Fanout of their channel.
///
/// Threads: that loop's (asserted). Ownership: borrows the subscribers and their channels.
class Fanouts {
 public:
  Fanouts(const config::Client& config, Loop& loop, CongestedChannels& congested);

  /// True if it is the channel's first subscriber on this loop.
  bool add(Subscriber& subscriber, LiveChannel& channel);
  /// True if it was the last.
  bool remove(Subscriber& subscriber);

  void deliver(std::span<const SharedParcel> parcels);

 private:
  using Table = std::unordered_map<std::int64_t, Fanout>;

  Table& table_of(std::int64_t channel_id) {
    return tables_[static_cast<std::size_t>(channel_id) % tables_.size()];
  }

  FanoutContext context_;
  std::array<Table, 64> tables_;  // Several, so that no rehash moves all the channels at once.
};

}  // namespace gyre
