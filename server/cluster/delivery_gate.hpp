#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::cluster {

/// Sits between the broker and the hub. It passes events on until a deadline, and then holds them
/// until it is given a later deadline. All Broker calls are forwarded unchanged. See CatchUp.
///
/// Threads: any. Its lock is taken after the broker's and before the hub's. Ownership: borrows its
/// arguments.
class DeliveryGate final : public Broker, private BrokerListener {
 public:
  /// Events beyond this are dropped, and their channels or patterns get a gap when the gate opens.
  static std::size_t max_held_bytes() { return memory_shares::kBacklog.bytes(); }

  /// The gate has no deadline until the first call of open_until().
  DeliveryGate(Broker& broker, const Clock& clock) : broker_{broker}, clock_{clock} {}

  /// Passes on the oldest held event, without opening the gate. Returns false if none is held.
  bool release_oldest();
  /// Passes on all held events in order, and sets the new deadline.
  void open_until(TimePoint deadline);
  TimePoint deadline() const { return deadline_; }
  bool is_open() const { return clock_.now() < deadline(); }

  void start(BrokerListener& listener) override {
    listener_ = &listener;
    broker_.start(*this);
  }
  void subscribe(std::string_view channel, EngineCompletion<Done> done) override {
    broker_.subscribe(channel, std::move(done));
  }
  void unsubscribe(std::string_view channel) override;
  void subscribe_pattern(std::string_view pattern, EngineCompletion<Done> done) override {
    broker_.subscribe_pattern(pattern, std::move(done));
  }
  void unsubscribe_pattern(std::string_view pattern) override {
    broker_.unsubscribe_pattern(pattern);
  }
  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    broker_.publish(channel, std::move(publication), options, std::move(done));
  }
  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override {
    broker_.publish_join_or_leave(kind, channel, client);
  }
  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override {
    broker_.history(channel, query, std::move(done));
  }
  void remove_history(std::string_view channel, EngineCompletion<Done> done) override {
    broker_.remove_history(channel, std::move(done));
  }

 private:
  void on_event(ChannelEvent event, Wakeups& wakeups) override;
  void hold(ChannelEvent event);

  Broker& broker_;
  const Clock& clock_;
  BrokerListener* listener_ = nullptr;

  std::atomic<TimePoint> deadline_ = TimePoint::max();
  std::atomic<bool> holding_ = false;  // Changed under the lock.
  std::mutex mutex_;
  std::deque<ChannelEvent> held_;
  std::size_t held_bytes_ = 0;
  std::set<std::string, std::less<>> held_maps_;  // The channels of the held changes.
  // Those that have lost events.
  std::set<std::string> overflowed_channels_;
  std::set<std::string> overflowed_patterns_;
};

}  // namespace gyre::cluster
