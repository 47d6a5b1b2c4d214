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
/// Threads: any. Its lock nests inside the hub's.
class CongestedChannels {
 public:
  /// Each loop on which a channel becomes congested calls the first, and later the second.
  void add(const std::string& channel);
  void remove(std::string_view channel);

  bool contains(std::string_view channel) const;

  /// Runs `task` on `loop`, which is the caller's, once the channel is not congested and the
  /// mailboxes have room. Each publisher has at most one waiting.
  void when_room(Loop& loop, std::string_view channel, Task task);

  /// Lets the publisher that has waited longest go on. Other nodes' publishers do not wait here and
  /// can keep a channel congested, so this is called whenever its backlog has made progress.
  void release_one(std::string_view channel);

 private:
  struct Publisher {
    Loop* loop;
    Task task;
  };
  struct Congestion {
    std::size_t loops = 0;
    std::deque<Publisher> waiting;
  };

  static void release(Publisher publisher);

  mutable std::mutex mutex_;
  ByName<Congestion> channels_;
  std::atomic<bool> is_empty_ = true;  // So that a publish takes no lock as a rule.
};

}  // namespace gyre
