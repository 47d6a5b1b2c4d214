#include "server/engine/nats/client.hpp"

#include <utility>

#include "server/runtime/log.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/strings.hpp"

namespace gyre::nats {
namespace {

Duration or_default(Duration timeout) {
  return timeout > Duration::zero() ? timeout : NatsConnection::kAnswerTimeout;
}

}  // namespace

NatsClient::NatsClient(const config::Nats& config, Loop& loop, std::string client_name,
                       Observer& observer)
    : config_{config},
      loop_{loop},
      client_name_{std::move(client_name)},
      observer_{observer},
      resolver_{loop.clock(), [&loop](Task task) { loop.post(std::move(task)); }} {}

NatsClient::~NatsClient() {
  resolver_.stop();
  if (connection_) connection_->abandon();
}

void NatsClient::open(std::string probe_subject, EngineCompletion<Done> done) {
  auto servers = parse_servers(config_.url);
  if (!servers) return done(servers.error());
  if (config_.tls.enabled) {
    const auto tls = make_client_tls_context(config_.tls);
    if (!tls)
      return done(EngineError{"broker.nats.tls." + tls.error().key + ": " + tls.error().problem});
    tls_ = *tls;
  }

  servers_ = std::move(*servers);
  // Spreads the nodes over the servers.
  current_ = std::hash<std::string>{}(client_name_) % servers_.size();
  opened_ = std::move(done);
  probe_sid_ =
      add({std::move(probe_subject), [this](const Message&) { probe_returned_ = true; }, true});
  dial();
}

void NatsClient::subscribe(Sid sid, EngineCompletion<Done> done) {
  enqueue({.kind = QueuedCall::Kind::subscribe, .sid = sid, .done = std::move(done)});
}

void NatsClient::remove(Sid sid) {
  subscriptions_.remove(sid);
  if (connection_ && connection_->is_ready()) connection_->unsubscribe(sid);
  migration_.unsubscribe(sid);
}

void NatsClient::publish(std::string subject, std::string payload, EngineCompletion<Done> done) {
  enqueue({.kind = QueuedCall::Kind::publish,
           .subject = std::move(subject),
           .payload = std::move(payload),
           .done = std::move(done)});
}

void NatsClient::confirm(EngineCompletion<Done> done) {
  enqueue({.kind = QueuedCall::Kind::confirm, .done = std::move(done)});
}

void NatsClient::enqueue(QueuedCall call) {
  if (!available_) return call.done(unavailable());
  call.deadline = loop_.now() + kMaxQueueTime;
  queue_.push_back(std::move(call));
  send_queued();
}

// While the client is disconnected, this fails the calls instead.
void NatsClient::send_queued() {
  while (!queue_.empty()) {
    if (available_ && (unconfirmed_bytes_ >= kWindowBytes || migration_.pauses_calls())) return;
    QueuedCall call = std::move(queue_.front());
    queue_.pop_front();
    available_ ? send(std::move(call)) : call.done(unavailable());
    if (!queue_.empty() && loop_.slice_is_over()) return loop_.enqueue(Work::api, queue_timer_);
  }
}

void NatsClient::send(QueuedCall call) {
  if (call.kind == QueuedCall::Kind::confirm) return connection_->confirm(std::move(call.done));
  if (loop_.now() > call.deadline) {
    return call.done(EngineError{"NATS is too slow: the call waited " +
                                 std::to_string(kMaxQueueTime.count()) + " s to be sent"});
  }
  if (call.kind == QueuedCall::Kind::subscribe) {
    const Subscription* subscription = subscriptions_.find(call.sid);
    if (subscription == nullptr) return call.done(Done{});  // It has been removed since.
    migration_.subscribe(call.sid);
    return connection_->subscribe(subscription->subject, call.sid, count_in_window(call));
  }
  connection_->publish(call.subject, call.payload, count_in_window(call));
}

// Takes the call's completion, and returns one that first releases the call's room in the window.
EngineCompletion<Done> NatsClient::count_in_window(QueuedCall& call) {
  const std::size_t bytes = kBytesPerCall + call.subject.size() + call.payload.size();
  unconfirmed_bytes_ += bytes;
  return [this, bytes, done = std::move(call.done)](EngineResult<Done> result) {
    unconfirmed_bytes_ -= bytes;
    if (!queue_.empty() && !queue_timer_.pending()) loop_.defer(queue_timer_);
    done(std::move(result));
  };
}

NatsConnection::Options NatsClient::options_for(std::size_t server) const {
  return {.server = servers_[server],
          .client_name = client_name_,
          .tls = tls_,
          .dial_timeout = or_default(config_.dial_timeout),
          .write_timeout = or_default(config_.write_timeout)};
}

void NatsClient::dial() {
  migration_target_ = current_;
  connection_ = std::make_shared<NatsConnection>(loop_, options_for(current_),
                                                 static_cast<NatsConnection::Listener&>(*this));
  connection_->dial(resolver_);
}

void NatsClient::on_ready() {
  subscriptions_.restore_all(*connection_, [this](std::vector<Sid> refused) {
    refused_ = std::move(refused);
    probe();
  });
}

void NatsClient::on_message(Sid sid, const Message& message) {
  migration_.on_client_message(sid, message);
}

void NatsClient::on_lame_duck() {
  log::info("the NATS server is shutting down", {{"server", servers_[current_].name}});
  leave_if_lame_duck();
}

// The current address is tried too, last, since it may lead to several servers.
void NatsClient::leave_if_lame_duck() {
  if (!available_ || !connection_->is_lame_duck() || !migration_.is_idle()) return;
  migration_target_ = (migration_target_ + 1) % servers_.size();
  migration_.start(*connection_, options_for(migration_target_), resolver_, probe_sid_);
}

// Once all servers have been tried, the next round starts after the next probe.
void NatsClient::on_migration_failed(const std::string& reason) {
  static log::Throttled line{"cannot move to another NATS server"};
  line.warn({{"error", reason}});
  send_queued();
  if (migration_target_ != current_) leave_if_lame_duck();
}

void NatsClient::on_migrated(ServerMigration::Result result) {
  std::exchange(connection_, std::move(result.connection))->abandon();
  connection_->set_listener(*this);
  current_ = migration_target_;
  log::info("moved to another NATS server", {{"server", servers_[current_].name}});

  observer_.on_overflow_end();
  if (result.lossless) {
    observer_.on_moved();
  } else {
    log::warn("NATS messages may have been lost in the move",
              {{"error", "the two servers are not in one cluster"}});
    observer_.on_availability_change(true);
  }
  refused_ = std::move(result.refused);
  for (const Sid sid : refused_) subscriptions_.deliver(sid, {.gap = true});

  probe_timer_.cancel();
  probe();
  send_queued();
}

// A server queues a message for its subscribers before it reads the next command. So the probe
// comes back before its confirmation, or never.
void NatsClient::probe() {
  probe_returned_ = false;
  connection_->publish(subscriptions_.find(probe_sid_)->subject, {},
                       std::bind_front(&NatsClient::on_probe_answered, this));
}

void NatsClient::on_probe_answered(const EngineResult<Done>& result) {
  if (!connection_) return;
  if (!result) return connection_->fail(result.error().message);
  if (!probe_returned_) return connection_->fail("a message to this node did not come back");

  loop_.schedule(probe_timer_, kProbeInterval);
  if (available_) {
    observer_.on_probe_returned();
    // Most subscribers leave when they get the gap. This serves namespaces that do not report gaps.
    subscriptions_.restore(*connection_, std::exchange(refused_, {}), [this](const auto& refused) {
      refused_.insert(refused_.end(), refused.begin(), refused.end());
    });
    return leave_if_lame_duck();
  }
  available_ = true;
  failures_.clear();
  set_unhealthy_reason(std::nullopt);
  if (opened_) return std::exchange(opened_, nullptr)(Done{});
  log::info("NATS is available again", {{"server", servers_[current_].name}});
  observer_.on_availability_change(true);
}

void NatsClient::on_closed(const std::string& reason) {
  migration_.cancel();
  connection_.reset();
  probe_timer_.cancel();
  current_ = (current_ + 1) % servers_.size();
  failures_.push_back(reason);
  set_unhealthy_reason("NATS is unavailable: " + join(failures_, "; "));

  const bool all_tried = failures_.size() == servers_.size();
  if (all_tried) failures_.clear();
  loop_.schedule(dial_timer_, all_tried ? loop_.jittered(kRedialDelay) : Duration::zero());

  if (std::exchange(available_, false)) {
    log::error("NATS is unavailable", {{"error", reason}});
    observer_.on_availability_change(false);
    send_queued();
  } else if (all_tried && opened_) {
    std::exchange(opened_, nullptr)(unavailable());
  }
}

std::optional<std::string> NatsClient::unhealthy_reason() const {
  const std::lock_guard lock{mutex_};
  return unhealthy_reason_;
}

void NatsClient::set_unhealthy_reason(std::optional<std::string> unhealthy_reason) {
  const std::lock_guard lock{mutex_};
  unhealthy_reason_ = std::move(unhealthy_reason);
}

}  // namespace gyre::nats
