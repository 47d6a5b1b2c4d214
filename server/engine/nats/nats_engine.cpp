#include "server/engine/nats/nats_engine.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "server/engine/broker_diagnostics.hpp"
#include "server/engine/event_codec.hpp"
#include "server/engine/nats/client.hpp"
#include "server/engine/nats/loss_detector.hpp"
#include "server/engine/nats/subjects.hpp"
#include "server/engine/sliced_iteration.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/loop.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::nats {
namespace {

EngineError no_history() {
  return {"the NATS broker keeps no history", EngineError::Kind::not_available};
}

/// Warns, the first time only, that a publish asked for a feature that NATS lacks.
class WarnOnce {
 public:
  explicit WarnOnce(std::string_view message) : message_{message} {}

  void warn(std::string_view channel) {
    if (!warned_.test() && !warned_.test_and_set()) log::warn(message_, {{"channel", channel}});
  }

 private:
  std::string_view message_;
  std::atomic_flag warned_;
};

/// Callers build the subject and encode the body on their own threads. The rest happens on one
/// loop, whose mailbox keeps each thread's calls in order.
class NatsEngine final : public RemoteEngine, Broker, ControlChannel, NatsClient::Observer {
 public:
  NatsEngine(const config::Nats& config, Loop& loop, const std::string& node_id)
      : config_{config},
        loop_{loop},
        node_id_{node_id},
        subjects_{config},
        client_{config, loop, "gyre " + node_id, *this} {}

  EngineParts parts() override { return {.broker = this, .control = this}; }
  void start(BrokerListener& listener) override { listener_ = &listener; }
  void start(ControlListener& listener) override { control_listener_ = &listener; }
  std::optional<std::string> unhealthy_reason() const override {
    return client_.unhealthy_reason();
  }

  void open(EngineCompletion<Done> done) override {
    loop_.post([this, done = std::move(done)] { open_client(done); });
  }

  void drain(Completion<Done> done) override {
    loop_.post([this, done = std::move(done)] {
      client_.confirm([done](const EngineResult<Done>&) { done(Done{}); });
    });
  }

  void subscribe(std::string_view channel, EngineCompletion<Done> done) override {
    subscribe_to(channels_, channel, subjects_.to_subscribe(channel), std::move(done));
  }

  void subscribe_pattern(std::string_view pattern, EngineCompletion<Done> done) override {
    subscribe_to(patterns_, pattern, subjects_.to_follow(pattern), std::move(done));
  }

  void unsubscribe(std::string_view channel) override { unsubscribe_from(channels_, channel); }

  void unsubscribe_pattern(std::string_view pattern) override {
    unsubscribe_from(patterns_, pattern);
  }

  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    if (config_.raw_mode.enabled && !publication.excluded_client->empty()) {
      return done(EngineError{
          "a message in broker.nats.raw_mode is only its payload, so it cannot skip a connection, "
          "as exclude_client and skip_sender ask",
          EngineError::Kind::bad_request});
    }
    if (options.retention.size > 0) history_warning_.warn(channel);
    if (!options.idempotency_key.empty() && !options.is_key_derived) {
      idempotency_warning_.warn(channel);
    }
    if (std::exchange(publication.version, 0) != 0) version_warning_.warn(channel);

    std::string body = config_.raw_mode.enabled
                           ? std::move(publication.data.edit())
                           : encode_event(std::move(publication), options.delta, unix_millis());
    submit(subjects_.to_publish(channel), std::move(body),
           [this, done = std::move(done)](const EngineResult<Done>& result) {
             if (!result) return done(result.error());
             // A success is always reported on the loop, so the detector needs no lock.
             loss_detector_.on_publication_confirmed(loop_.now());
             done(proto::StreamPosition{});
           });
  }

  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override {
    if (config_.raw_mode.enabled) return;
    submit(subjects_.to_subscribe(channel), encode_event(kind, client),
           [name = std::string{channel}](const EngineResult<Done>& result) {
             if (!result) log_lost_join_or_leave(name, result.error());
           });
  }

  void history(std::string_view /*channel*/, const HistoryQuery& /*query*/,
               EngineCompletion<HistoryPage> done) override {
    done(no_history());
  }

  void remove_history(std::string_view /*channel*/, EngineCompletion<Done> done) override {
    done(no_history());
  }

  void send(std::string_view node, std::string_view message, EngineCompletion<Done> done) override {
    submit(subjects_.control(node), std::string{message}, std::move(done));
  }

 private:
  struct ChannelState {
    Sid sid = 0;
    bool is_pattern = false;
    bool overflowing = false;  // Its messages are being dropped, and the listener has been told.
    std::uint64_t gaps_announced = 0;
  };
  using Channels = std::map<std::string, ChannelState>;
  using Channel = Channels::value_type;

  // These run on any thread.

  std::int64_t unix_millis() const { return loop_.clock().unix_millis(); }

  /// Counts the call's bytes until `done` is called. Over the limit, fails it and returns false.
  bool reserve_room(std::size_t size, EngineCompletion<Done>& done) {
    const std::size_t bytes = size + NatsClient::kBytesPerCall;
    // The check comes before the addition, so a single call may exceed the limit.
    if (waiting_bytes_.fetch_add(bytes) >= memory_shares::kBacklog.bytes()) {
      waiting_bytes_ -= bytes;
      done(EngineError{"too many calls are waiting for NATS"});
      return false;
    }
    done = [this, bytes, inner = std::move(done)](EngineResult<Done> result) {
      waiting_bytes_ -= bytes;
      inner(std::move(result));
    };
    return true;
  }

  void submit(Subjects::Result subject, std::string body, EngineCompletion<Done> done) {
    if (!subject) return done(subject.error());
    if (!reserve_room(subject->size() + body.size(), done)) return;
    loop_.post([this, subject = std::move(*subject), body = std::move(body),
                done = std::move(done)]() mutable {
      client_.publish(std::move(subject), std::move(body), std::move(done));
    });
  }

  void subscribe_to(Channels& channels, std::string_view name, Subjects::Result subject,
                    EngineCompletion<Done> done) {
    if (!subject) return done(subject.error());
    if (!reserve_room(subject->size(), done)) return;
    loop_.post([this, &channels, name = std::string{name}, subject = std::move(*subject),
                done = std::move(done)] {
      client_.subscribe(add_channel(channels, name, subject), done);
    });
  }

  void unsubscribe_from(Channels& channels, std::string_view name) {
    loop_.post([this, &channels, name = std::string{name}] {
      const auto found = channels.find(name);
      if (found == channels.end()) return;
      client_.remove(found->second.sid);
      channels.erase(found);
    });
  }

  // These run on the loop.

  void open_client(const EngineCompletion<Done>& done) {
    const Subjects::Result probe = subjects_.probe(node_id_);
    if (!probe) return done(EngineError{"broker.nats.prefix: " + probe.error().message});

    if (control_listener_ != nullptr) {
      const auto receiver = [this](const Message& message) {
        message.gap ? control_listener_->on_control_gap()
                    : control_listener_->on_control(message.payload);
      };
      // These are valid if the probe's subject is.
      client_.add({*subjects_.control({}), receiver, true});
      client_.add({*subjects_.control(node_id_), receiver, true});
    }
    client_.add({subjects_.beacon(), [this](const Message& message) { on_beacon(message); }});
    client_.open(*probe, [this, done](const EngineResult<Done>& result) {
      if (result) loss_detector_.on_connected(client_.server_id(), loop_.now());
      done(result);
    });
  }

  Sid add_channel(Channels& channels, const std::string& name, const std::string& subject) {
    const auto [entry, is_new] = channels.try_emplace(name);
    Channel& channel = *entry;
    if (is_new) {
      channel.second.is_pattern = &channels == &patterns_;
      channel.second.gaps_announced = gaps_;
      channel.second.sid = client_.add(
          {subject, [this, &channel](const Message& message) { receive(channel, message); }});
    }
    return channel.second.sid;
  }

  void receive(Channel& channel, const Message& message) {
    auto& [name, state] = channel;
    if (message.gap) return report_gap(name, state, false);
    if (subjects_.is_reserved(message.subject)) return;
    if (message.overflow) {
      if (!std::exchange(state.overflowing, true)) report_gap(name, state, true);
      return;
    }
    std::optional<ChannelEvent> event =
        event_of(state.is_pattern ? subjects_.channel_in(name, message.subject) : name, message);
    if (!event) {
      static log::Throttled line{"NATS message is not in Gyre's format"};
      line.error({{"subject", message.subject}});
      return report_gap(name, state, false);
    }

    if (state.is_pattern) {
      if (!event->publication) return;
      event->pattern = name;
    } else if (config_.allow_wildcards && event->publication) {
      auto named = std::make_shared<proto::Publication>(*event->publication);
      named->channel = subjects_.channel_of(message.subject);
      event->publication = std::move(named);
    }
    report(std::move(*event));
  }

  std::optional<ChannelEvent> event_of(std::string channel, const Message& message) const {
    if (!config_.raw_mode.enabled) return decode_event(std::move(channel), message.payload);
    auto publication = std::make_shared<proto::Publication>();
    publication->data = std::string{message.payload};
    return ChannelEvent{.channel = std::move(channel),
                        .publication = std::move(publication),
                        .published_at_ms = unix_millis()};
  }

  void on_overflow_end() override { report_pending_gaps(); }

  void announce_gap() {
    ++gaps_;
    report_pending_gaps();
  }

  void report_pending_gaps() {
    channel_gaps_.start();
    pattern_gaps_.start();
  }

  // Reports a gap if one was announced since the channel's last visit, or its overflow has ended.
  void report_pending_gap(const std::string& name, ChannelState& state) {
    const bool overflowed = std::exchange(state.overflowing, false);
    const bool has_gap = std::exchange(state.gaps_announced, gaps_) != gaps_;
    if (overflowed || has_gap) report_gap(name, state, client_is_down_);
  }

  void on_probe_returned() override {
    const std::uint64_t number = loss_detector_.next_number();
    const TimePoint now = loop_.now();
    client_.publish(subjects_.beacon(), loss_detector_.encode_next(now),
                    [this, number, now](const EngineResult<Done>& result) {
                      if (result) loss_detector_.on_beacon_confirmed(number, now);
                    });
  }

  void on_beacon(const Message& message) {
    const auto node = loss_detector_.find_loss(message.payload, loop_.now());
    if (!node) return;
    log::error("NATS messages from another node were lost",
               {{"node", *node}, {"error", "a NATS server or a route between two has failed"}});
    announce_gap();
    if (control_listener_ != nullptr) control_listener_->on_control_gap();
  }

  void on_moved() override { loss_detector_.on_moved(client_.server_id()); }

  void on_availability_change(bool available) override {
    if (available) loss_detector_.on_connected(client_.server_id(), loop_.now());
    client_is_down_ = !available;
    announce_gap();
    if (available && control_listener_ != nullptr) control_listener_->on_control_gap();
  }

  void report_gap(const std::string& name, const ChannelState& state, bool ongoing) {
    ChannelEvent gap{.kind = ChannelEvent::Kind::gap, .ongoing = ongoing};
    (state.is_pattern ? gap.pattern : gap.channel) = name;
    report(std::move(gap));
  }

  void report(ChannelEvent event) {
    Wakeups wakeups;
    listener_->on_event(std::move(event), wakeups);
  }

  const config::Nats& config_;
  Loop& loop_;
  const std::string node_id_;
  const Subjects subjects_;
  BrokerListener* listener_ = nullptr;
  ControlListener* control_listener_ = nullptr;

  std::atomic<std::size_t> waiting_bytes_ = 0;
  WarnOnce history_warning_{"the NATS broker keeps no history: publications are not stored"};
  WarnOnce idempotency_warning_{"the NATS broker ignores idempotency keys: repeats are delivered"};
  WarnOnce version_warning_{"the NATS broker ignores versions: stale publications are delivered"};

  // With broker.nats.allow_wildcards, a channel and a pattern can have the same name.
  Channels channels_;
  Channels patterns_;
  std::uint64_t gaps_ = 0;
  bool client_is_down_ = false;
  SlicedIteration<ChannelState> channel_gaps_{
      loop_, channels_, std::bind_front(&NatsEngine::report_pending_gap, this)};
  SlicedIteration<ChannelState> pattern_gaps_{
      loop_, patterns_, std::bind_front(&NatsEngine::report_pending_gap, this)};
  LossDetector loss_detector_{node_id_};
  NatsClient client_;
};

}  // namespace
}  // namespace gyre::nats

namespace gyre {

std::unique_ptr<RemoteEngine> make_nats_engine(const config::Nats& config, LoopGroup& loops,
                                               const std::string& node_id) {
  return std::make_unique<nats::NatsEngine>(config, loops[loops.size() - 1], node_id);
}

}  // namespace gyre
