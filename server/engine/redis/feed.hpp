#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>

#include "server/engine/redis/link.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// The topics that the node wants from one shard, and the connection that brings them.
///
/// Threads: the dialer's loop.
class Feed final : private Link::Listener {
 public:
  /// `listener` hears of a connection's end only if restore() had succeeded on it.
  Feed(const Dialer& dialer, Link::Listener& listener) : dialer_{dialer}, listener_{listener} {}

  /// Wants the topic from the next restore() on.
  void want(std::string topic) { topics_.insert(std::move(topic)); }

  /// Fails while there is no connection. The topic is wanted all the same.
  void subscribe(const std::string& topic, EngineCompletion<Done> done);
  void unsubscribe(const std::string& topic);

  /// Connects anew, and subscribes to every topic. One at a time.
  Async<EngineResult<Done>> restore(Endpoint master);
  void drop(std::string_view cause);

  /// Where it is connected and subscribed. Null if nowhere.
  const Endpoint* source() const { return state_ == State::up ? &link_->endpoint() : nullptr; }
  const std::unordered_set<std::string>& topics() const { return topics_; }

 private:
  enum class State { down, restoring, up };

  void on_message(std::string_view topic, std::string_view payload) override;
  void on_down(const EngineError& error) override;

  const Dialer& dialer_;
  Link::Listener& listener_;
  std::unordered_set<std::string> topics_;
  std::unique_ptr<Link> link_;
  State state_ = State::down;
  EngineError last_error_{"Redis's pub/sub is not connected yet"};
};

}  // namespace gyre::redis
