#include "server/engine/redis/feed.hpp"

#include <utility>

namespace gyre::redis {
namespace {

// Each batch has io_timeout to itself, so that no number of topics is too many to restore.
constexpr std::size_t kRestoreBatch = 4096;

}  // namespace

Feed::Feed(const Dialer& dialer, Link::Listener& listener, GapListener on_gap)
    : dialer_{dialer},
      listener_{listener},
      gap_walk_{dialer.loop, topics_,
                [this, tell = std::move(on_gap)](const std::string& name, Topic& topic) {
                  if (std::exchange(topic.gaps_announced, gaps_) != gaps_) tell(name);
                }} {}

void Feed::subscribe(const std::string& topic, EngineCompletion<Done> done) {
  want(topic);
  if (state_ == State::down) return done(last_error_);
  link_->send({"SUBSCRIBE", topic}, [done = std::move(done)](EngineResult<Reply> reply) {
    const EngineResult<Reply> outcome = unless_refused(std::move(reply));
    outcome ? done(Done{}) : done(outcome.error());
  });
}

void Feed::unsubscribe(const std::string& topic) {
  if (topics_.erase(topic) == 0) return;
  if (state_ != State::down) link_->send({"UNSUBSCRIBE", topic}, [](const auto& /*reply*/) {});
}

void Feed::schedule(const std::string& topic, Duration delay, Task task) {
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return;
  found->second.task = std::move(task);
  dialer_.loop.schedule(found->second.timer, delay);
}

void Feed::announce_gap() {
  ++gaps_;
  gap_walk_.start();
}

Async<EngineResult<Done>> Feed::restore(Endpoint master) {
  drop("the subscriptions are moving");
  Link::Listener* const self = this;
  link_ = std::make_unique<Link>(dialer_, std::move(master), Link::Peer::subscriber, self);
  state_ = State::restoring;

  std::string last;  // A topic that is added meanwhile is subscribed to at once.
  for (bool more = true; more && state_ == State::restoring;) {
    for (std::size_t i = 0; i < kRestoreBatch; ++i) {
      co_await MaybeYield{dialer_.loop, Work::maintenance};
      const auto next = topics_.upper_bound(last);
      more = next != topics_.end();
      if (!more || state_ == State::down) break;
      last = next->first;
      subscribe(last, [this](const EngineResult<Done>& subscribed) {
        if (!subscribed) drop(subscribed.error().message);
      });
    }
    if (state_ == State::down) break;
    auto batch_end = link_->ask({"PING"});
    static_cast<void>(co_await batch_end);
  }
  if (state_ == State::down) co_return last_error_;
  state_ = State::up;
  co_return Done{};
}

void Feed::drop(std::string_view cause) {
  if (link_) link_->fail(cause);
}

void Feed::on_message(std::string_view topic, std::string_view payload) {
  listener_.on_message(topic, payload);
}

void Feed::on_down(const EngineError& error) {
  last_error_ = error;
  if (std::exchange(state_, State::down) == State::up) listener_.on_down(error);
}

}  // namespace gyre::redis
