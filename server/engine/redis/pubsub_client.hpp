#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/engine/redis/connection.hpp"
#include "server/engine/redis/map_continuity.hpp"
#include "server/engine/sliced_iteration.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// Subscribes a connection to a topic. An error reply from Redis fails the call.
void send_subscribe(RedisConnection& connection, std::string_view topic,
                    EngineCompletion<Done> done);

/// The topics that the node subscribes to on one shard, and the connection that receives them.
///
/// Threads: the shard's loop.
class PubSubClient final : private RedisConnection::Listener {
 public:
  using GapListener = std::function<void(const std::string& topic)>;

  /// Each batch gets its own io_timeout, so any number of topics can be restored.
  static constexpr std::size_t kRestoreBatch = 4096;

  /// `listener` is told of a closed connection only if restore() had succeeded on it.
  PubSubClient(const ShardEnvironment& env, RedisConnection::Listener& listener,
               GapListener on_gap);

  /// Adds a topic for the next restore() to subscribe to.
  void add_topic(std::string topic) { topics_.try_emplace(std::move(topic), gaps_); }

  /// Fails while there is no connection, but the topic is kept for restore() even then.
  void subscribe(const std::string& topic, EngineCompletion<Done> done);
  void unsubscribe(const std::string& topic);

  /// Runs `task` after `delay`, unless the topic is unsubscribed from first. It replaces the
  /// topic's earlier task.
  void schedule(const std::string& topic, Duration delay, Task task);

  /// Returns the object that follows the topic's ephemeral map, or null if the node is not
  /// subscribed to the topic. It lasts until forget_continuity() or unsubscribe().
  MapContinuity* continuity_of(const std::string& topic);
  void forget_continuity(const std::string& topic);

  /// Calls the gap listener for each current topic, in time slices. If this is called again
  /// meanwhile, a topic may get one call for both gaps.
  void announce_gap();
  std::uint64_t gap_count() const { return gaps_; }

  /// Opens a new connection and subscribes to every topic. Calls must not overlap.
  Async<EngineResult<Done>> restore(Endpoint master);
  void drop(std::string_view cause);

  /// The server on which all topics are subscribed, or null.
  const Endpoint* source() const {
    return state_ == State::up ? &connection_->endpoint() : nullptr;
  }

 private:
  enum class State { down, restoring, up };

  struct Topic {
    explicit Topic(std::uint64_t gaps) : gaps_announced{gaps} {}
    void run_task() { std::exchange(task, {})(); }

    std::uint64_t gaps_announced;
    std::unique_ptr<MapContinuity> continuity;
    Task task;
    Timer timer{Waker::to<&Topic::run_task>(*this)};
  };

  void on_message(std::string_view topic, std::string_view payload) override;
  void on_down(const EngineError& error) override;

  const ShardEnvironment& env_;
  RedisConnection::Listener& listener_;
  // A std::map never rehashes, and an iteration over it can be resumed.
  std::map<std::string, Topic> topics_;
  std::uint64_t gaps_ = 0;
  SlicedIteration<Topic> gap_iteration_;
  std::unique_ptr<RedisConnection> connection_;
  State state_ = State::down;
  EngineError last_error_{"Redis's pub/sub is not connected yet"};
};

}  // namespace gyre::redis
