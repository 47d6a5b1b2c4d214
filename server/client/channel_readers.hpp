#pragma once

#include <deque>

#include "server/client/history_reader.hpp"
#include "server/client/presence_reader.hpp"
#include "server/client/state_page_cache.hpp"

namespace gyre {

/// The readers of history, presence and maps that the clients of each loop share.
///
/// Threads: each reader's own loop. Ownership: borrows its arguments, and outlives the clients.
class ChannelReaders {
 public:
  ChannelReaders(LoopGroup& loops, const ChannelService& channels) {
    for (Loop& loop : loops) {
      presence_.emplace_back(loop, channels, history_.emplace_back(loop, channels));
      state_pages_.emplace_back(loop);
    }
  }

  HistoryReader& history(const Loop& loop) { return history_[loop.index()]; }
  PresenceReader& presence(const Loop& loop) { return presence_[loop.index()]; }
  StatePageCache& state_pages(const Loop& loop) { return state_pages_[loop.index()]; }

 private:
  std::deque<HistoryReader> history_;
  std::deque<PresenceReader> presence_;
  std::deque<StatePageCache> state_pages_;
};

}  // namespace gyre
