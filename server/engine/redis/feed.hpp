#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/engine/redis/link.hpp"
#include "server/engine/sliced_iteration.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// The topics that the node wants from one shard, and the connection that brings them.
///
/// Threads: the dialer's loop.
class Feed final : private Link::Listener {
 public:
  using GapListener = std::function<void(const std::string& topic)>;

  /// `listener` hears of a connection's end only if restore() had succeeded on it.
  Feed(const Dialer& dialer, Link::Listener& listener, GapListener on_gap);

  /// Wants the topic from the next restore() on.
  void want(std::string topic) { topics_.try_emplace(std::move(topic), gaps_); }
  bool wants(const std::string& topic) const { return topics_.contains(topic); }

  /// Fails while there is no connection. The topic is wanted all the same.
  void subscribe(const std::string& topic, EngineCompletion<Done> done);
  void unsubscribe(const std::string& topic);

  /// Runs `task` after `delay`, unless the topic is not wanted all that time. It replaces the
  /// topic's earlier task.
  void schedule(const std::string& topic, Duration delay, Task task);

  /// Calls the gap listener for each topic that is wanted now, in time slices. If it is called
  /// again meanwhile, a topic may get one call for both.
  void announce_gap();

  /// Connects anew, and subscribes to every topic. One at a time.
  Async<EngineResult<Done>> restore(Endpoint master);
  void drop(std::string_view cause);

  /// Where it is connected and subscribed. Null if nowhere.
  const Endpoint* source() const { return state_ == State::up ? &link_->endpoint() : nullptr; }

 private:
  enum class State { down, restoring, up };

  struct Topic {
    explicit Topic(std::uint64_t gaps) : gaps_announced{gaps} {}
    void run_task() { std::exchange(task, {})(); }

    std::uint64_t gaps_announced;
    Task task;
    Timer timer{Waker::to<&Topic::run_task>(*this)};
  };

  void on_message(std::string_view topic, std::string_view payload) override;
  void on_down(const EngineError& error) override;

  const Dialer& dialer_;
  Link::Listener& listener_;
  std::map<std::string, Topic> topics_;  // A tree never rehashes, and a walk of it can be resumed.
  std::uint64_t gaps_ = 0;
  SlicedIteration<Topic> gap_walk_;
  std::unique_ptr<Link> link_;
  State state_ = State::down;
  EngineError last_error_{"Redis's pub/sub is not connected yet"};
};

}  // namespace gyre::redis
