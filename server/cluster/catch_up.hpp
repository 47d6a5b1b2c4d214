#pragma once

#include <chrono>
#include <optional>

#include "server/cluster/delivery_gate.hpp"
#include "server/cluster/missed_orders.hpp"
#include "server/cluster/peers.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::cluster {

/// Brings a node that was cut off up to date before it delivers again, so that a user who was
/// disconnected, unsubscribed or banned in the meantime receives nothing more.
///
/// The delivery gate's deadline works as a lease. Each announcement extends it to the time at which
/// the other nodes would drop this one from their rosters. Once it has expired, it is renewed only
/// after the missed orders and bans have been fetched, or the first attempt to fetch them has
/// failed.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class CatchUp final : private RosterObserver {
 public:
  CatchUp(Peers& peers, MissedOrders& orders, SharedBans& bans, DeliveryGate& gate);

 private:
  static constexpr std::chrono::seconds kRetryDelay{1};

  void on_announced(TimePoint known_until) override;
  void on_messages_missed() override;

  Async<> run();
  Async<EngineResult<Done>> attempt(std::optional<TimePoint> forgotten_at);

  Peers& peers_;
  MissedOrders& orders_;
  SharedBans& bans_;
  DeliveryGate& gate_;
  Loop& home_ = peers_.home();

  TimePoint known_until_;
  bool lease_expired_ = false;  // The gate stays shut until the next attempt has ended.
  // When the others may have dropped this node. It is kept until an attempt succeeds.
  std::optional<TimePoint> forgotten_at_;
  bool wanted_ = false;
  Alarm alarm_{home_};
  Async<> running_;
};

}  // namespace gyre::cluster
