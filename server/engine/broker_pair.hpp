#pragma once

#include <functional>
#include <mutex>
#include <string_view>
#include <unordered_set>

#include "server/engine/forwarding_broker.hpp"
#include "util/sharded.hpp"

namespace gyre {

/// The broker of a node whose maps are in another engine. A map's changes come from that engine's
/// broker, and its joins and leaves from the main one, so a map is subscribed to at both. All other
/// calls go to the main one.
///
/// The two may be the same Redis, so each one's copies of the other's events are dropped.
///
/// Threads: any. `is_map` is called on the thread that subscribes. Ownership: borrows the brokers.
class BrokerPair final : public ForwardingBroker {
 public:
  BrokerPair(Broker& main, Broker& maps, std::function<bool(std::string_view)> is_map)
      : ForwardingBroker{main}, maps_{maps}, is_map_{std::move(is_map)} {}

  void start(BrokerListener& listener) override;
  void subscribe(std::string_view channel, EngineCompletion<Done> done) override;
  void unsubscribe(std::string_view channel) override;

 private:
  /// Listens to one of the two brokers.
  class Side final : public BrokerListener {
   public:
    Side(BrokerPair& pair, bool is_for_maps) : pair_{pair}, is_for_maps_{is_for_maps} {}

    void on_event(ChannelEvent event, Wakeups& wakeups) override;
    bool has_subscribers(std::string_view channel) const override;

   private:
    BrokerPair& pair_;
    const bool is_for_maps_;
  };

  Broker& maps_;
  const std::function<bool(std::string_view)> is_map_;
  BrokerListener* listener_ = nullptr;
  Side main_side_{*this, false};
  Side map_side_{*this, true};

  // Those subscribed to at `maps_`. Their namespace may be gone by the time they are unsubscribed.
  std::unordered_set<std::string, NameHash, std::equal_to<>> map_channels_;
  std::mutex mutex_;
};

}  // namespace gyre
