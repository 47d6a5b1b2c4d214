#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "server/hub/channel_service.hpp"

namespace gyre {

/// Reads a channel's presence a page at a time. A client that is present throughout comes exactly
/// once. One that joins or leaves meanwhile comes at most once.
///
/// Threads: the loop's. Ownership: borrows its arguments, and outlives its coroutines.
class PresenceScan {
 public:
  PresenceScan(const ChannelService& channels, Loop& loop, std::string_view channel)
      : channels_{channels}, loop_{loop}, channel_{channel} {}

  bool done() const { return done_; }

  /// Call it only while !done(). It may complete inside a mailbox task, so wait for a turn before
  /// doing long work on the page.
  Async<EngineResult<PresencePage>> next() {
    auto reading = channels_.presence(loop_, channel_, cursor_, PresencePage::kClients);
    EngineResult<PresencePage> page = co_await reading;
    if (!page) co_return page;

    std::erase_if(page->clients, [this](const auto& client) {
      return !seen_.insert(std::hash<std::string>{}(client->client)).second;
    });
    cursor_ = page->next;
    done_ = cursor_.empty();
    co_return page;
  }

 private:
  const ChannelService& channels_;
  Loop& loop_;
  const std::string_view channel_;
  std::string cursor_;
  bool done_ = false;
  std::unordered_set<std::size_t> seen_;  // Hashes of client ids, which the server chooses.
};

}  // namespace gyre
