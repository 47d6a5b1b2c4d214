#include "server/engine/nats/nats_engine.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "server/engine/event_codec.hpp"
#include "server/engine/nats/beacons.hpp"
#include "server/engine/nats/link.hpp"
#include "server/engine/nats/subjects.hpp"
#include "server/engine/reports.hpp"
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

/// Says, the first time, that a publish asked for something that NATS cannot give.
class Caveat {
 public:
  explicit Caveat(std::string_view message) : message_{message} {}

  void applies_to(std::string_view channel) {
    if (!said_.test() && !said_.test_and_set()) log::warn(message_, {{"channel", channel}});
  }

 private:
  std::string_view message_;
  std::atomic_flag said_;
};

/// Callers name the subject and encode the body on their own threads. The rest happens on one loop,
/// whose mailbox keeps each thread's calls in order.
class NatsEngine final : public RemoteEngine, Broker, ControlChannel, Link::Observer {
 public:
  NatsEngine(const config::Nats& config, Loop& loop, const std::string& node_id)
      : config_{config},
        loop_{loop},
        node_id_{node_id},
        subjects_{config},
        link_{config, loop, "gyre " + node_id, *this} {}

  EngineParts parts() override { return {.broker = this, .control = this}; }
  void start(BrokerListener& listener) override { listener_ = &listener; }
  void start(ControlListener& listener) override { control_listener_ = &listener; }
  std::optional<std::string> unhealthy_reason() const override { return link_.unhealthy_reason(); }

  void open(EngineCompletion<Done> done) override {
    loop_.post([this, done = std::move(done)] { open_link(done); });
  }

  void drain(Completion<Done> done) override {
    loop_.post([this, done = std::move(done)] {
      link_.confirm([done](const EngineResult<Done>&) { done(Done{}); });
    });
  }

  void subscribe(std::string_view channel, EngineCompletion<Done> done) override {
    Subjects::Result subject = subjects_.to_subscribe(channel);
    if (!subject) return done(subject.error());
    if (!admit(subject->size(), done)) return;
    loop_.post([this, name = std::string{channel}, subject = std::move(*subject),
                done = std::move(done)] { link_.subscribe(serve(name, subject), done); });
  }

  void unsubscribe(std::string_view channel) override {
    loop_.post([this, name = std::string{channel}] {
      const auto found = channels_.find(name);
      if (found == channels_.end()) return;
      link_.remove(found->second.sid);
      channels_.erase(found);
    });
  }

  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    if (options.retention.size > 0) history_caveat_.applies_to(channel);
    if (!options.idempotency_key.empty()) idempotency_caveat_.applies_to(channel);
    if (std::exchange(publication.version, 0) != 0) version_caveat_.applies_to(channel);

    std::string body = config_.raw_mode.enabled
                           ? std::move(publication.data.edit())
                           : encode_event(std::move(publication), options.delta, unix_millis());
    submit(subjects_.to_publish(channel), std::move(body),
           [this, done = std::move(done)](const EngineResult<Done>& result) {
             if (!result) return done(result.error());
             beacons_.on_publication_confirmed(loop_.now());  // Success comes only on the loop.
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
  struct Served {
    Sid sid = 0;
    bool overflowing = false;  // Its messages are being dropped, and the listener knows.
    std::uint64_t gaps_announced = 0;
  };
  using Channel = std::pair<const std::string, Served>;

  // Any thread.

  std::int64_t unix_millis() const { return loop_.clock().unix_millis(); }

  /// Counts a call as waiting until `done` is called, or else fails it.
  bool admit(std::size_t size, EngineCompletion<Done>& done) {
    const std::size_t bytes = size + Link::kBytesPerCall;
    // One call alone may be larger than the bound.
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
    if (!admit(subject->size() + body.size(), done)) return;
    loop_.post([this, subject = std::move(*subject), body = std::move(body),
                done = std::move(done)]() mutable {
      link_.publish(std::move(subject), std::move(body), std::move(done));
    });
  }

  // The loop.

  void open_link(const EngineCompletion<Done>& done) {
    const Subjects::Result probe = subjects_.probe(node_id_);
    if (!probe) return done(EngineError{"broker.nats.prefix: " + probe.error().message});

    if (control_listener_ != nullptr) {
      const auto receiver = [this](const Message& message) {
        message.gap ? control_listener_->on_control_gap()
                    : control_listener_->on_control(message.payload);
      };
      // These are valid if the probe's subject is.
      link_.add({*subjects_.control({}), receiver, true});
      link_.add({*subjects_.control(node_id_), receiver, true});
    }
    link_.add({subjects_.beacon(), [this](const Message& message) { on_beacon(message); }});
    link_.open(*probe, [this, done](const EngineResult<Done>& result) {
      if (result) beacons_.on_link_up(link_.server_id(), loop_.now());
      done(result);
    });
  }

  Sid serve(const std::string& name, const std::string& subject) {
    const auto [entry, is_new] = channels_.try_emplace(name);
    Channel& channel = *entry;
    if (is_new) {
      channel.second.gaps_announced = gaps_;
      channel.second.sid = link_.add(
          {subject, [this, &channel](const Message& message) { receive(channel, message); }});
    }
    return channel.second.sid;
  }

  void receive(Channel& channel, const Message& message) {
    auto& [name, served] = channel;
    if (message.gap) return report_gap(name, false);
    if (subjects_.is_reserved(message.subject)) return;
    if (message.overflow) {
      if (!std::exchange(served.overflowing, true)) report_gap(name, true);
      return;
    }
    if (auto event = event_of(name, message)) return report(std::move(*event));
    static log::Throttled line{"NATS message is not in Gyre's format"};
    line.error({{"subject", message.subject}});
    report_gap(name, false);
  }

  std::optional<ChannelEvent> event_of(const std::string& channel, const Message& message) const {
    proto::Publication publication;
    std::optional<ChannelEvent> event;
    if (config_.raw_mode.enabled) {
      event = {.channel = channel, .published_at_ms = unix_millis()};
      publication.data = std::string{message.payload};
    } else {
      event = decode_event(channel, message.payload);
      if (!event || !event->publication || !config_.allow_wildcards) return event;
      publication = *event->publication;
    }
    if (config_.allow_wildcards) publication.channel = subjects_.channel_of(message.subject);
    event->publication = std::make_shared<const proto::Publication>(std::move(publication));
    return event;
  }

  void on_overflow_end() override { gap_walk_.start(); }

  void announce_gap() {
    ++gaps_;
    gap_walk_.start();
  }

  // Reports the gap that all channels have had since the last visit, or the end of an overflow.
  void visit(const std::string& name, Served& served) {
    const bool overflowed = std::exchange(served.overflowing, false);
    const bool has_gap = std::exchange(served.gaps_announced, gaps_) != gaps_;
    if (overflowed || has_gap) report_gap(name, link_is_down_);
  }

  void on_probe_returned() override {
    const std::uint64_t number = beacons_.next_number();
    const TimePoint now = loop_.now();
    link_.publish(subjects_.beacon(), beacons_.encode_next(now),
                  [this, number, now](const EngineResult<Done>& result) {
                    if (result) beacons_.on_beacon_confirmed(number, now);
                  });
  }

  void on_beacon(const Message& message) {
    const auto node = beacons_.find_loss(message.payload, loop_.now());
    if (!node) return;
    log::error("NATS messages from another node were lost",
               {{"node", *node}, {"error", "a NATS server or a route between two has failed"}});
    announce_gap();
    if (control_listener_ != nullptr) control_listener_->on_control_gap();
  }

  void on_moved() override { beacons_.on_moved(link_.server_id()); }

  void on_link_change(bool works) override {
    if (works) beacons_.on_link_up(link_.server_id(), loop_.now());
    link_is_down_ = !works;
    announce_gap();
    if (works && control_listener_ != nullptr) control_listener_->on_control_gap();
  }

  void report_gap(const std::string& channel, bool ongoing) {
    report({.kind = ChannelEvent::Kind::gap, .channel = channel, .ongoing = ongoing});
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
  Caveat history_caveat_{"the NATS broker keeps no history: publications are not stored"};
  Caveat idempotency_caveat_{"the NATS broker ignores idempotency keys: repeats are delivered"};
  Caveat version_caveat_{"the NATS broker ignores versions: stale publications are delivered"};

  std::map<std::string, Served> channels_;
  std::uint64_t gaps_ = 0;
  bool link_is_down_ = false;
  SlicedIteration<Served> gap_walk_{loop_, channels_, std::bind_front(&NatsEngine::visit, this)};
  Beacons beacons_{node_id_};
  Link link_;
};

}  // namespace
}  // namespace gyre::nats

namespace gyre {

std::unique_ptr<RemoteEngine> make_nats_engine(const config::Nats& config, LoopGroup& loops,
                                               const std::string& node_id) {
  return std::make_unique<nats::NatsEngine>(config, loops[loops.size() - 1], node_id);
}

}  // namespace gyre
