#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "server/engine/occupancy.hpp"
#include "server/events/courier.hpp"
#include "server/events/tally.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::events {

/// This node's part in knowing who is there: it reports its users and channels to the store, which
/// renews its lease, and takes the store's notices to the backend.
///
/// Threads: the loop's. Ownership: borrows its arguments.
class Census {
 public:
  /// Between reports, unless work is waiting. An event may wait for two, its own node's and that of
  /// the node which has claimed the outbox, and is to be sent within 200 ms.
  static constexpr std::chrono::milliseconds kInterval{90};

  Census(Loop& loop, OccupancyStore& store, OccupancyStore::Rules rules, Webhook& webhook,
         Backlog& backlog);

  void start() { running_ = run(); }

  void enter(const std::string& subject) { tally_.add(subject); }
  void leave(const std::string& subject);

  /// The node is stopping, and everyone has left. `lost` is passed on to the nodes that stay.
  void close(std::uint64_t lost);
  /// After close(): it has done what it can.
  bool finished() const { return !running_.running(); }

 private:
  enum class Next { wait, go_on, stop };

  Async<> run();
  Async<Next> report();
  Next on_receipt(const OccupancyStore::Report& report, const OccupancyStore::Receipt& receipt);
  Next on_failure(const OccupancyStore::Report& report, const EngineError& error);
  void start_over();
  void send(const OccupancyStore::Receipt& receipt);
  void on_delivered();

  Loop& loop_;
  OccupancyStore& store_;
  const OccupancyStore::Rules rules_;
  Backlog& backlog_;
  Tally tally_;

  std::string holder_;
  std::int64_t sequence_ = 0;
  std::int64_t confirmed_ = 0;
  std::int64_t version_ = 0;
  std::string origin_;
  std::int64_t delivered_ = 0;
  std::uint64_t lost_ = 0;
  int failures_ = 0;  // In a row.
  bool closing_ = false;
  bool resigned_ = false;  // The store has been asked to end the lease.

  // Of the notices that are with the courier.
  std::int64_t first_version_ = 0;
  std::int64_t last_version_ = 0;
  bool more_follow_ = false;

  Courier courier_;
  Alarm alarm_{loop_};
  Async<> running_;
};

}  // namespace gyre::events
