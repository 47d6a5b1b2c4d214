#pragma once

#include <cstddef>
#include <deque>

#include "server/client/history_reader.hpp"
#include "server/client/presence_reader.hpp"

namespace gyre {

/// The readers of history and presence that the clients of each loop share.
///
/// Threads: each reader's own loop. Ownership: borrows its arguments, and outlives the clients.
class ChannelReaders {
 public:
  ChannelReaders(LoopGroup& loops, const ChannelService& channels) {
    for (std::size_t i = 0; i < loops.size(); ++i) {
      presence_.emplace_back(loops[i], channels, history_.emplace_back(loops[i], channels));
    }
  }

  HistoryReader& history(const Loop& loop) { return history_[loop.index()]; }
  PresenceReader& presence(const Loop& loop) { return presence_[loop.index()]; }

 private:
  std::deque<HistoryReader> history_;
  std::deque<PresenceReader> presence_;
};

}  // namespace gyre
