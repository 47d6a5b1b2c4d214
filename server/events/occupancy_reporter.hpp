#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "server/engine/occupancy.hpp"
#include "server/events/occupancy_counts.hpp"
#include "server/events/webhook_sender.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::events {

/// Reports this node's users and channels to the OccupancyStore, which also renews the node's
/// lease, and sends the store's events to the backend.
///
/// Threads: the loop's. Ownership: borrows its arguments.
class OccupancyReporter {
 public:
  /// The time between reports while no work is waiting. An event may wait for two reports, that of
  /// its own node and that of the node that has claimed the outbox, and must be sent within 200 ms.
  static constexpr std::chrono::milliseconds kInterval{90};

  OccupancyReporter(Loop& loop, OccupancyStore& store, OccupancyStore::Rules rules,
                    Webhook& webhook, BacklogGauge& backlog);

  void start() { running_ = run(); }

  void enter(const std::string& subject) { counts_.add(subject); }
  void leave(const std::string& subject);

  /// Call it at shutdown, once all clients have left. `lost` is the number of events that were
  /// dropped, which the remaining nodes report.
  void close(std::uint64_t lost);
  /// After close(): whether it has done all that it can.
  bool finished() const { return !running_.running(); }

 private:
  enum class Next { wait, report_now, stop };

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
  BacklogGauge& backlog_;
  OccupancyCounts counts_;

  // What carries over from one report to the next. Its `changes` stay empty.
  OccupancyStore::Report next_report_;
  int consecutive_failures_ = 0;
  bool closing_ = false;

  // These describe the batch that is being sent.
  std::int64_t first_version_ = 0;
  std::int64_t last_version_ = 0;
  bool more_follow_ = false;

  WebhookSender sender_;
  Alarm alarm_{loop_};
  Async<> running_;
};

}  // namespace gyre::events
