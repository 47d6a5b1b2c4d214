// A route is one shard of the broker or of the presence manager, or NATS. Nodes listen on all
// routes. Announcements, farewells, introductions and descriptions are sent on every route, and all
// other messages on the broker's first. A message to all nodes also reaches its sender.
//
// Parts are small enough that NATS's default limit of 1 MB for a message is never reached.

#include "server/cluster/node_messenger.hpp"

#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::cluster {

void log_skipped(const Envelope& envelope, std::string_view reason) {
  static log::Throttled skipped{"node message skipped"};
  skipped.error({{"node", envelope.from}, {"kind", envelope.kind}, {"reason", reason}});
}

NodeMessenger::NodeMessenger(ControlRoute route, Loop& home, std::string self, Receiver& receiver)
    : control_{*route.channel},
      roles_{std::move(route.roles)},
      home_{home},
      self_{std::move(self)},
      receiver_{receiver} {
  control_.start(*this);
}

// Sends one part at a time, so that a long message never fills the engine's queue.
Async<EngineResult<Done>> NodeMessenger::send(Loop& loop, std::string node, Envelope envelope) {
  const std::string body = std::move(envelope.body);
  if (body.size() > kMaxBodyBytes) {
    co_return EngineError{"a node message would be over 128 MiB", EngineError::Kind::bad_request};
  }
  envelope.from = self_;
  if (body.size() > kPartBytes) envelope.series = ++last_series_;

  for (std::size_t offset = 0;; offset += kPartBytes, ++envelope.part) {
    envelope.body = body.substr(offset, kPartBytes);
    envelope.more = offset + kPartBytes < body.size();
    Future<EngineResult<Done>> future{loop};
    metrics::sent_to_broker.at(metrics::BrokerMessage::control).add();
    control_.send(node, kFormatVersion + encode(envelope), future.completion());
    EngineResult<Done> sent = co_await future;
    if (!sent || !envelope.more) co_return sent;
    co_await MaybeYield{loop, Work::api};
  }
}

Future<EngineResult<ControlChannel::ListenerCount>> NodeMessenger::send_and_count(
    Envelope envelope) {
  envelope.from = self_;
  Future<EngineResult<ControlChannel::ListenerCount>> future{home_};
  metrics::sent_to_broker.at(metrics::BrokerMessage::control).add();
  control_.send_and_count(kFormatVersion + encode(envelope), future.completion());
  return future;
}

void NodeMessenger::on_control(std::string_view message) {
  metrics::received_from_broker.at(metrics::BrokerMessage::control).add();
  if (waiting_bytes_ + message.size() > max_held_bytes()) {
    metrics::redis_dropped.at("control").add();
    if (overrun_.exchange(true)) return;
    return post([this] {
      overrun_ = false;
      log_skipped({}, "too many bytes of node messages were waiting already");
      receiver_.on_gap(*this);
    });
  }
  waiting_bytes_ += message.size();
  post([this, bytes = std::string{message}] {
    waiting_bytes_ -= bytes.size();
    receive(bytes);
  });
}

void NodeMessenger::on_control_gap() {
  post([this] { receiver_.on_gap(*this); });
}

// Runs `step` on the home loop, after everything that arrived earlier.
void NodeMessenger::post(Task step) {
  home_.post([this, posted = std::move(step)]() mutable {
    arrivals_.add([queued = std::move(posted)] {
      queued();
      return false;
    });
  });
}

void NodeMessenger::receive(std::string_view message) {
  if (!message.starts_with(kFormatVersion)) return log_skipped({}, "unknown format version");
  std::optional<Envelope> envelope = decode<Envelope>(message.substr(1));
  if (!envelope || envelope->from.empty()) return log_skipped({}, "malformed envelope");
  if (envelope->series != 0) return add_part(std::move(*envelope));
  receiver_.on_envelope(*this, std::move(*envelope));
}

void NodeMessenger::add_part(Envelope part) {
  const auto entry = partials_.try_emplace({part.from, part.series}).first;
  PartialMessage& partial = entry->second;
  const bool follows = part.part == partial.parts++;
  partial.body += part.body;
  partial_bytes_ += part.body.size();
  const bool fits = partial_bytes_ <= max_held_bytes();
  if (follows && fits && part.more) {
    partial.deadline = home_.now() + kPartTimeout;
    if (!cleanup_timer_.pending()) home_.schedule(cleanup_timer_, kPartTimeout);
    return;
  }

  part.body = std::move(partials_.extract(entry).mapped().body);
  partial_bytes_ -= part.body.size();
  if (!fits) return log_skipped(part, "too many bytes of unfinished messages are held already");
  if (!follows) return log_skipped(part, "an earlier part is missing");
  receiver_.on_envelope(*this, std::move(part));
}

void NodeMessenger::drop_stale_parts() {
  std::erase_if(partials_, [this](const auto& entry) {
    const auto& [key, partial] = entry;
    if (partial.deadline > home_.now()) return false;
    log_skipped({.from = key.first}, "its last parts did not come");
    partial_bytes_ -= partial.body.size();
    return true;
  });
  if (!partials_.empty()) home_.schedule(cleanup_timer_, kPartTimeout);
}

}  // namespace gyre::cluster
