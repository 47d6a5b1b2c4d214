#pragma once

#include <cstddef>
#include <deque>

#include "server/session/history_reads.hpp"
#include "server/session/presence_replies.hpp"

namespace gyre {

/// What the sessions of each loop share in order to read history and presence.
///
/// Threads: each part only on its own loop. Ownership: borrows its arguments; outlives the
/// sessions.
class Queries {
 public:
  Queries(LoopGroup& loops, const ChannelService& channels) {
    for (std::size_t i = 0; i < loops.size(); ++i) {
      presence_.emplace_back(loops[i], channels, history_.emplace_back(loops[i], channels));
    }
  }

  HistoryReads& history(const Loop& loop) { return history_[loop.index()]; }
  PresenceReplies& presence(const Loop& loop) { return presence_[loop.index()]; }

 private:
  std::deque<HistoryReads> history_;
  std::deque<PresenceReplies> presence_;
};

}  // namespace gyre
