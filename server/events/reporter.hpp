#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "config/sections/events.hpp"
#include "server/client/observer.hpp"
#include "server/events/connection_event_queue.hpp"
#include "server/events/memory_occupancy.hpp"
#include "server/events/occupancy_reporter.hpp"

namespace gyre::events {

/// Sends the application's backend events about clients that come and go. A client only encodes
/// the event and posts one task to the first loop; it never waits. From there the events of single
/// connections go through the ConnectionEventQueue, and those of users and channels through the
/// OccupancyReporter.
///
/// Threads: `loop`, except where marked. Ownership: borrows its arguments.
class Reporter final : public ClientObserver {
 public:
  /// `client` completes on `loop`. `shared` is null if the node has no store in common with others.
  Reporter(const config::Events& config, Loop& loop, HttpClient& client, OccupancyStore* shared,
           const std::string& node_id);

  /// Call it once the engines are open.
  void start() { occupancy_.start(); }
  /// Call it once all clients have left. Delivers what it can, and finishes before `deadline`.
  Async<> stop(TimePoint deadline);

  // Any thread.

  void on_connect(Who who) override;
  void on_disconnect(Who who, const proto::Disconnect& why) override;
  void on_subscribe(Who who, std::string_view channel) override;
  void on_unsubscribe(Who who, std::string_view channel) override;

  /// Users are always tracked, and channels if one of their types is wanted.
  bool tracks(SubjectKind kind) const { return kind == SubjectKind::user || tracks_channels_; }
  /// See OccupancyStore::list().
  void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
            EngineCompletion<OccupancyStore::Page> done);

 private:
  using CountUpdate = void (OccupancyReporter::*)(const std::string&);

  void record(const Event& event, CountUpdate update);

  const config::Events& config_;
  Loop& loop_;
  const bool tracks_channels_;
  BacklogGauge backlog_;
  MemoryOccupancy own_store_{loop_.clock()};
  OccupancyStore& store_;
  Webhook webhook_;
  ConnectionEventQueue connection_events_;
  OccupancyReporter occupancy_;
};

}  // namespace gyre::events
