#include "server/engine/nats/server_migration.hpp"

#include <utility>

namespace gyre::nats {

void ServerMigration::start(NatsConnection& old, NatsConnection::Options options,
                            Resolver& resolver, Sid probe) {
  stage_ = Stage::subscribing;
  old_ = &old;
  probe_ = probe;
  routed_ = old_is_drained_ = new_has_caught_up_ = false;
  new_ = std::make_shared<NatsConnection>(loop_, std::move(options),
                                          static_cast<NatsConnection::Listener&>(*this));
  new_->dial(resolver);
}

void ServerMigration::cancel() {
  if (const auto connection = std::move(new_)) connection->abandon();
  stage_ = Stage::idle;
  timer_.cancel();
  filter_.reset();
  late_.clear();
  refused_.clear();
}

void ServerMigration::on_closed(const std::string& reason) {
  // After its marker the old connection's messages were ignored, so they are lost with the new one.
  const bool has_lost_messages = old_is_drained_;
  cancel();
  if (has_lost_messages) return old_->fail("the move to another server failed: " + reason);
  owner_.on_migration_failed(reason);
}

void ServerMigration::on_ready() {
  if (new_->is_lame_duck()) return on_lame_duck();
  filter_.emplace(subscriptions_);
  subscriptions_.restore_all(*new_, after_subscribing(&ServerMigration::check_route));
}

std::function<void(std::vector<Sid>)> ServerMigration::after_subscribing(
    void (ServerMigration::*next)()) {
  return [this, next](const std::vector<Sid>& refused) {
    refused_.insert(refused_.end(), refused.begin(), refused.end());
    (this->*next)();
  };
}

// The new connection subscribes later, in pause(). If it subscribed first, it could hold a message
// that is older than those the old connection delivers.
void ServerMigration::subscribe(Sid sid) {
  if (new_ && new_->is_ready()) late_.insert(sid);
}

void ServerMigration::unsubscribe(Sid sid) {
  if (new_ && new_->is_ready()) new_->unsubscribe(sid);
}

void ServerMigration::on_client_message(Sid sid, const Message& message) {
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

void ServerMigration::on_message(Sid sid, const Message& message) {
  if (sid != probe_) {
    filter_->on_new_message(sid, message);
    fail_if_full();
  } else if (stage_ == Stage::draining && is_marker(message)) {
    new_has_caught_up_ = true;
    switch_if_drained();
  }
}

void ServerMigration::fail_if_full() {
  if (filter_->is_full()) new_->fail("too many messages came on only one of the connections");
}

void ServerMigration::enter(Stage stage, Duration timeout) {
  stage_ = stage;
  loop_.schedule(timer_, timeout);
}

// If the server refuses the marker, it never arrives and the stage times out.
void ServerMigration::send_marker(NatsConnection& connection) {
  connection.publish(subscriptions_.find(probe_)->subject, std::to_string(++marker_),
                     [](const EngineResult<Done>&) {});
}

bool ServerMigration::is_marker(const Message& message) const {
  return message.payload == std::to_string(marker_);
}

void ServerMigration::on_marker_at_old() {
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

void ServerMigration::on_timer() {
  if (stage_ == Stage::routing || stage_ == Stage::settling) {
    pause();
  } else if (stage_ == Stage::filtering) {
    cancel();
  } else {
    new_->fail("a message between it and the old server did not arrive");
  }
}

void ServerMigration::check_route() {
  enter(Stage::routing, kRouteTimeout);
  send_marker(*new_);
}

void ServerMigration::pause() {
  enter(Stage::pausing, kMarkerTimeout);
  // No marker uses this number, so it distinguishes this attempt from a later one.
  old_->confirm([this, attempt = ++marker_](const EngineResult<Done>&) {
    if (stage_ != Stage::pausing || marker_ != attempt) return;
    subscriptions_.restore(*new_, {late_.begin(), late_.end()},
                           after_subscribing(&ServerMigration::flush_route));
  });
}

void ServerMigration::flush_route() { routed_ ? send_marker(*new_) : drain(); }

void ServerMigration::drain() {
  enter(Stage::draining, kMarkerTimeout);
  send_marker(*old_);
}

void ServerMigration::switch_if_drained() {
  if (!old_is_drained_ || (routed_ && !new_has_caught_up_)) return;
  enter(Stage::filtering, kFilterTime);
  filter_->switch_over();
  owner_.on_migrated({std::move(new_), std::exchange(refused_, {}), routed_});
}

}  // namespace gyre::nats
