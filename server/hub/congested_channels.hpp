#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>

#include "server/runtime/loop.hpp"
#include "util/sharded.hpp"

namespace gyre {

/// The channels whose backlog is too long on some loop, each with the publishers that wait for it.
///
/// A channel also counts as congested while a pattern that matches it is.
///
/// Threads: any. Its lock nests inside the hub's.
class CongestedChannels {
 public:
  struct Name {
    std::string_view text;
    bool is_pattern = false;
  };

  /// A loop calls add() when the channel's backlog on it grows too long, and remove() when it has
  /// shrunk again.
  void add(Name name);
  void remove(Name name);

  bool contains(std::string_view channel);

  /// Runs `task` on `loop`, which is the caller's, once the channel is not congested and the
  /// mailboxes have room. A publisher has at most one task waiting.
  void when_room(Loop& loop, std::string_view channel, Task task);

  /// Resumes the publisher that has waited longest. It is called whenever the backlog makes
  /// progress, because publishers on other nodes do not wait here and could keep the channel
  /// congested for ever.
  void release_one(Name name);

 private:
  struct Publisher {
    Loop* loop;
    Task task;
  };
  struct Congestion {
    std::size_t loops = 0;
    std::deque<Publisher> waiting;
  };

  // Call these two under the lock.
  ByName<Congestion>& table_of(Name name) { return name.is_pattern ? patterns_ : channels_; }
  /// Returns null if the channel is not congested.
  Congestion* find(std::string_view channel);
  static void release(Publisher publisher);

  std::mutex mutex_;
  ByName<Congestion> channels_;
  ByName<Congestion> patterns_;
  std::atomic<bool> is_empty_ = true;  // Lets most publishes skip the lock.
};

}  // namespace gyre
