#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "server/engine/forwarding_broker.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::cluster {

/// Sits between the broker and the hub. It passes events on until a deadline, and then holds them
/// until it is given a later deadline. See CatchUp.
///
/// Threads: any. Its lock is taken after the broker's and before the hub's. Ownership: borrows its
/// arguments.
class DeliveryGate final : public ForwardingBroker, private BrokerListener {
 public:
  /// Events beyond this are dropped, and their channels or patterns get a gap when the gate opens.
  static std::size_t max_held_bytes() { return memory_shares::kBacklog.bytes(); }

  /// The gate has no deadline until the first call of open_until().
  DeliveryGate(Broker& broker, const Clock& clock) : ForwardingBroker{broker}, clock_{clock} {}

  /// Passes on the oldest held event, without opening the gate. Returns false if none is held.
  bool release_oldest();
  /// Passes on all held events in order, and sets the new deadline.
  void open_until(TimePoint deadline);
  TimePoint deadline() const { return deadline_; }
  bool is_open() const { return clock_.now() < deadline(); }

  void start(BrokerListener& listener) override {
    listener_ = &listener;
    next().start(*this);
  }
  void subscribe(std::string_view channel, EngineCompletion<Done> done) override;

 private:
  void on_event(ChannelEvent event, Wakeups& wakeups) override;
  void hold(ChannelEvent event);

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
