#include "server/engine/redis/pubsub_client.hpp"

#include <utility>

namespace gyre::redis {

void send_subscribe(RedisConnection& connection, std::string_view topic,
                    EngineCompletion<Done> done) {
  connection.send({"SUBSCRIBE", topic}, [done = std::move(done)](EngineResult<Reply> reply) {
    const EngineResult<Reply> result = fail_on_error_reply(std::move(reply));
    result ? done(Done{}) : done(result.error());
  });
}

PubSubClient::PubSubClient(const ShardEnvironment& env, RedisConnection::Listener& listener,
                           GapListener on_gap)
    : env_{env},
      listener_{listener},
      gap_iteration_{env.loop, topics_,
                     [this, notify = std::move(on_gap)](const std::string& name, Topic& topic) {
                       if (std::exchange(topic.gaps_announced, gaps_) != gaps_) notify(name);
                     }} {}

void PubSubClient::subscribe(const std::string& topic, EngineCompletion<Done> done) {
  add_topic(topic);
  if (state_ == State::down) return done(last_error_);
  send_subscribe(*connection_, topic, std::move(done));
}

void PubSubClient::unsubscribe(const std::string& topic) {
  if (topics_.erase(topic) == 0) return;
  if (state_ != State::down) connection_->send({"UNSUBSCRIBE", topic});
}

void PubSubClient::schedule(const std::string& topic, Duration delay, Task task) {
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return;
  found->second.task = std::move(task);
  env_.loop.schedule(found->second.timer, delay);
}

MapContinuity* PubSubClient::continuity_of(const std::string& topic) {
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return nullptr;
  std::unique_ptr<MapContinuity>& continuity = found->second.continuity;
  if (!continuity) continuity = std::make_unique<MapContinuity>();
  return continuity.get();
}

void PubSubClient::forget_continuity(const std::string& topic) {
  if (const auto found = topics_.find(topic); found != topics_.end())
    found->second.continuity.reset();
}

void PubSubClient::announce_gap() {
  ++gaps_;
  gap_iteration_.start();
}

Async<EngineResult<Done>> PubSubClient::restore(Endpoint master) {
  drop("the subscriptions are moving");
  RedisConnection::Listener* const self = this;
  connection_ = std::make_unique<RedisConnection>(env_, std::move(master),
                                                  RedisConnection::Role::subscriber, self);
  state_ = State::restoring;

  std::string last;  // A topic that is added meanwhile is subscribed to by subscribe().
  for (bool more = true; more && state_ == State::restoring;) {
    for (std::size_t i = 0; i < kRestoreBatch; ++i) {
      co_await MaybeYield{env_.loop, Work::maintenance};
      const auto next = topics_.upper_bound(last);
      more = next != topics_.end();
      if (!more || state_ == State::down) break;
      last = next->first;
      subscribe(last, [this](const EngineResult<Done>& subscribed) {
        if (!subscribed) drop(subscribed.error().message);
      });
    }
    if (state_ == State::down) break;
    auto batch_end = connection_->ask({"PING"});
    static_cast<void>(co_await batch_end);
  }
  if (state_ == State::down) co_return last_error_;
  state_ = State::up;
  co_return Done{};
}

void PubSubClient::drop(std::string_view cause) {
  if (connection_) connection_->fail(cause);
}

void PubSubClient::on_message(std::string_view topic, std::string_view payload) {
  listener_.on_message(topic, payload);
}

void PubSubClient::on_down(const EngineError& error) {
  last_error_ = error;
  if (std::exchange(state_, State::down) == State::up) listener_.on_down(error);
}

}  // namespace gyre::redis
