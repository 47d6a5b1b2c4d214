#include "server/engine/nats/handover.hpp"

#include <utility>

namespace gyre::nats {

void Handover::start(Connection& old, Connection::Options options, Resolver& resolver, Sid probe) {
  stage_ = Stage::subscribing;
  old_ = &old;
  probe_ = probe;
  routed_ = old_is_drained_ = new_has_caught_up_ = false;
  new_ = std::make_shared<Connection>(loop_, std::move(options),
                                      static_cast<Connection::Listener&>(*this));
  new_->dial(resolver);
}

void Handover::cancel() {
  if (const auto connection = std::move(new_)) connection->abandon();
  stage_ = Stage::idle;
  timer_.cancel();
  filter_.reset();
  late_.clear();
  refused_.clear();
}

void Handover::on_closed(const std::string& reason) {
  // What the old connection brought after its marker was left to the new one to deliver.
  const bool has_lost_messages = old_is_drained_;
  cancel();
  if (has_lost_messages) return old_->fail("the move to another server failed: " + reason);
  owner_.on_handover_failed(reason);
}

void Handover::on_ready() {
  if (new_->is_lame_duck()) return on_lame_duck();
  filter_.emplace(subscriptions_);
  subscriptions_.restore_all(*new_, after_subscribing(&Handover::check_route));
}

std::function<void(std::vector<Sid>)> Handover::after_subscribing(void (Handover::*next)()) {
  return [this, next](const std::vector<Sid>& refused) {
    refused_.insert(refused_.end(), refused.begin(), refused.end());
    (this->*next)();
  };
}

// The new connection gets it in pause(). If it had it first, it could hold a message from before
// those that the old one delivers.
void Handover::subscribe(Sid sid) {
  if (new_ && new_->is_ready()) late_.insert(sid);
}

void Handover::unsubscribe(Sid sid) {
  if (new_ && new_->is_ready()) new_->unsubscribe(sid);
}

void Handover::on_link_message(Sid sid, const Message& message) {
  if (sid == probe_ && !message.payload.empty()) {
    if (is_marker(message)) on_marker_at_old();
  } else if (!filter_ || sid == probe_) {
    subscriptions_.deliver(sid, message);
  } else if (stage_ == Stage::filtering) {
    filter_->on_new_message(sid, message);
  } else if (!old_is_drained_) {
    filter_->on_old_message(sid, message, !routed_ || late_.contains(sid));
    fail_if_full();
  }
}

void Handover::on_message(Sid sid, const Message& message) {
  if (sid != probe_) {
    filter_->on_new_message(sid, message);
    fail_if_full();
  } else if (stage_ == Stage::draining && is_marker(message)) {
    new_has_caught_up_ = true;
    switch_if_drained();
  }
}

void Handover::fail_if_full() {
  if (filter_->is_full()) new_->fail("too many messages came on only one of the connections");
}

void Handover::enter(Stage stage, Duration timeout) {
  stage_ = stage;
  loop_.schedule(timer_, timeout);
}

// One that the server refuses is not heard, and the stage's timeout follows.
void Handover::send_marker(Connection& connection) {
  connection.publish(subscriptions_.find(probe_)->subject, std::to_string(++marker_),
                     [](const EngineResult<Done>&) {});
}

bool Handover::is_marker(const Message& message) const {
  return message.payload == std::to_string(marker_);
}

void Handover::on_marker_at_old() {
  if (stage_ == Stage::routing) {
    routed_ = true;
    enter(Stage::settling, kSettleTime);
  } else if (stage_ == Stage::pausing) {
    drain();
  } else if (stage_ == Stage::draining) {
    old_is_drained_ = true;
    switch_if_drained();
  }
}

void Handover::on_timer() {
  if (stage_ == Stage::routing || stage_ == Stage::settling) {
    pause();
  } else if (stage_ == Stage::filtering) {
    cancel();
  } else {
    new_->fail("a message between it and the old server did not arrive");
  }
}

void Handover::check_route() {
  enter(Stage::routing, kRouteTimeout);
  send_marker(*new_);
}

void Handover::pause() {
  enter(Stage::pausing, kMarkerTimeout);
  // No marker has this number, so it tells this attempt from a later one.
  old_->confirm([this, attempt = ++marker_](const EngineResult<Done>&) {
    if (stage_ != Stage::pausing || marker_ != attempt) return;
    subscriptions_.restore(*new_, {late_.begin(), late_.end()},
                           after_subscribing(&Handover::flush_route));
  });
}

void Handover::flush_route() { routed_ ? send_marker(*new_) : drain(); }

void Handover::drain() {
  enter(Stage::draining, kMarkerTimeout);
  send_marker(*old_);
}

void Handover::switch_if_drained() {
  if (!old_is_drained_ || (routed_ && !new_has_caught_up_)) return;
  enter(Stage::filtering, kFilterTime);
  filter_->switch_over();
  owner_.on_handed_over({std::move(new_), std::exchange(refused_, {}), routed_});
}

}  // namespace gyre::nats
