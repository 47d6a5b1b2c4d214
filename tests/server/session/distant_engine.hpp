#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/map_store.hpp"
#include "server/engine/memory/presence.hpp"

namespace gyre::testing {

/// The memory engine behind a network that the test steps through. Calls, answers and events each
/// wait in a queue, and any event but a gap can be dropped or repeated. Like a real broker, it
/// sends only the events of channels that the node has subscribed to.
class DistantEngine final : public Broker,
                            public PresenceStore,
                            public MapStore,
                            private BrokerListener {
 public:
  explicit DistantEngine(const Clock& clock) : clock_{clock} {
    forget_streams();
    map_broker_.start(*this);
  }

  // Each returns false if its queue was empty.

  bool run_call() { return run_first(calls_); }
  bool run_answer() { return run_first(answers_); }

  bool deliver_event(int copies = 1) {
    if (events_.empty()) return false;
    if (events_.front().kind == ChannelEvent::Kind::gap) copies = 1;
    for (Wakeups wakeups; copies > 0; --copies) listener_->on_event(events_.front(), wakeups);
    events_.pop_front();
    return true;
  }

  bool next_event_has_offset() const { return !events_.empty() && !events_.front().epoch.empty(); }

  bool catch_up() {
    bool any = false;
    while (run_call() || deliver_event() || run_answer()) any = true;
    return any;
  }

  /// As another node would: it takes effect at once.
  proto::StreamPosition publish_elsewhere(std::string_view channel, std::string data,
                                          std::size_t history_size = 50) {
    using namespace std::chrono_literals;
    proto::StreamPosition position;
    broker_->publish(channel, {.data = std::move(data)},
                     {.retention = {history_size, 24h, 48h}, .delta = true},
                     [&](EngineResult<proto::StreamPosition> result) { position = *result; });
    return position;
  }

  proto::StreamPosition top_of(std::string_view channel) {
    using namespace std::chrono_literals;
    proto::StreamPosition top;
    broker_->history(channel, {.meta_ttl = 48h},
                     [&](EngineResult<HistoryPage> page) { top = page->top; });
    return top;
  }

  /// Calls to this take effect at once, as another node's would.
  MemoryMapStore& map_store() { return maps_; }

  /// Without `is_reported`, nobody is told.
  void clear_elsewhere(std::string_view channel, bool is_reported) {
    const bool was_cut = std::exchange(cut_, cut_ || !is_reported);
    maps_.clear(channel, {}, [](const auto& /*result*/) {});
    cut_ = was_cut;
  }

  /// Every stream starts again in a new epoch, and nobody is told.
  void forget_streams() { broker_.emplace(clock_).start(*this); }

  /// Events are lost while the feed is cut. Both changes are announced as gaps.
  void set_feed_cut(bool cut) {
    if (std::exchange(cut_, cut) == cut) return;
    for (const std::string& channel : subscribed) {
      events_.push_back({.kind = ChannelEvent::Kind::gap, .channel = channel, .ongoing = cut});
    }
  }
  bool feed_is_cut() const { return cut_; }

  /// Queues the reads that were withheld, and withholds no more.
  void release_history() {
    withholds_history = false;
    while (run_first(withheld_)) {
    }
  }

  std::size_t channels_with_presence() const { return presence_.channel_count(); }

  std::set<std::string, std::less<>> subscribed;
  std::function<void(const ChannelEvent&)> observe;  ///< Sees every event as it happens, if set.
  int history_reads = 0;
  int presence_reads = 0;          ///< Of a first page.
  bool failing = false;            ///< Calls still take effect, but their answers are errors.
  bool withholds_history = false;  ///< Other calls overtake the reads.

  void start(BrokerListener& listener) override { listener_ = &listener; }

  void subscribe(std::string_view channel, EngineCompletion<Done> done) override {
    call(channel, [this, done](const std::string& name) {
      subscribed.insert(name);
      answer(done)(Done{});
    });
  }

  // On a real connection, one subscription's events never arrive after the next one has begun.
  void unsubscribe(std::string_view channel) override {
    call(channel, [this](const std::string& name) {
      subscribed.erase(name);
      std::erase_if(events_, [&](const ChannelEvent& event) { return event.channel == name; });
    });
  }

  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    call(channel,
         [=, this](auto& name) { broker_->publish(name, publication, options, answer(done)); });
  }

  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override {
    call(channel, [=, this](auto& name) { broker_->publish_join_or_leave(kind, name, client); });
  }

  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override {
    ++history_reads;
    withheld_.emplace_back([=, this, asked = std::string{channel}] {
      call(asked, [=, this](auto& name) { broker_->history(name, query, answer(done)); });
    });
    if (!withholds_history) release_history();
  }

  void remove_history(std::string_view channel, EngineCompletion<Done> done) override {
    call(channel, [=, this](auto& name) { broker_->remove_history(name, answer(done)); });
  }

  void add(std::string_view channel, const proto::ClientInfo& client,
           EngineCompletion<Done> done) override {
    call(channel, [=, this](auto& name) { presence_.add(name, client, answer(done)); });
  }

  void remove(std::string_view channel, std::string_view client_id,
              EngineCompletion<Done> done) override {
    call(channel, [this, done, id = std::string{client_id}](auto& name) {
      presence_.remove(name, id, answer(done));
    });
  }

  void list(std::string_view channel, std::string_view cursor, std::size_t limit,
            EngineCompletion<PresencePage> done) override {
    if (cursor.empty()) ++presence_reads;
    call(channel, [this, done, limit, from = std::string{cursor}](auto& name) {
      presence_.list(name, from, limit, answer(done));
    });
  }

  void stats(std::string_view channel, EngineCompletion<PresenceStats> done) override {
    call(channel, [=, this](auto& name) { presence_.stats(name, answer(done)); });
  }

  void write(std::string_view channel, proto::Publication change, const MapRules& rules,
             const MapWriteOptions& options, EngineCompletion<MapWriteResult> done) override {
    call(channel,
         [=, this](auto& name) { maps_.write(name, change, rules, options, answer(done)); });
  }

  void read_state(std::string_view channel, const MapRules& rules, const MapStateQuery& query,
                  EngineCompletion<MapPage> done) override {
    call(channel, [=, this](auto& name) { maps_.read_state(name, rules, query, answer(done)); });
  }

  void read_changes(std::string_view channel, const MapRules& rules, const MapChangesQuery& query,
                    EngineCompletion<MapPage> done) override {
    call(channel, [=, this](auto& name) { maps_.read_changes(name, rules, query, answer(done)); });
  }

  void clear(std::string_view channel, const MapRules& rules,
             EngineCompletion<Done> done) override {
    call(channel, [=, this](auto& name) { maps_.clear(name, rules, answer(done)); });
  }

 private:
  using Steps = std::deque<std::function<void()>>;

  static bool run_first(Steps& steps) {
    if (steps.empty()) return false;
    const auto first = std::move(steps.front());
    steps.pop_front();
    first();
    return true;
  }

  void call(std::string_view channel, std::function<void(const std::string&)> effect) {
    calls_.emplace_back([name = std::string{channel}, run = std::move(effect)] { run(name); });
  }

  template <class T>
  EngineCompletion<T> answer(const EngineCompletion<T>& done) {
    return [this, done](EngineResult<T> result) {
      if (failing) result = EngineError{"the link is down"};
      answers_.emplace_back([done, result] { done(result); });
    };
  }

  void on_event(ChannelEvent event, Wakeups& /*wakeups*/) override {
    if (observe) observe(event);
    if (!cut_ && subscribed.contains(event.channel)) events_.push_back(std::move(event));
  }

  const Clock& clock_;
  std::optional<MemoryBroker> broker_;
  MemoryBroker map_broker_{clock_};  // Maps outlast forget_streams().
  MemoryMapStore maps_{clock_, map_broker_};
  bool cut_ = false;
  MemoryPresence presence_;
  BrokerListener* listener_ = nullptr;
  Steps calls_;
  Steps answers_;
  Steps withheld_;
  std::deque<ChannelEvent> events_;
};

}  // namespace gyre::testing
