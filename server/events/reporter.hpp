#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "config/sections/events.hpp"
#include "server/events/census.hpp"
#include "server/events/journal.hpp"
#include "server/events/memory_occupancy.hpp"
#include "server/session/observer.hpp"

namespace gyre::events {

/// Tells the application's backend who comes and goes. A session pays for one encoding and one task
/// for the first loop, and never waits. From there, events of single connections go by the Journal,
/// and those of users and channels by the Census.
///
/// Threads: `loop`, except where marked. Ownership: borrows its arguments.
class Reporter final : public SessionObserver {
 public:
  /// `client` completes on `loop`. `shared` is null if the node has no store in common with others.
  Reporter(const config::Events& config, Loop& loop, HttpClient& client, OccupancyStore* shared,
           const std::string& node_id);

  /// Once the engines are open.
  void start() { census_.start(); }
  /// Once the sessions have ended. Delivers what it can, and ends in time for `deadline`.
  Async<> stop(TimePoint deadline);

  // Any thread.

  void on_connect(Who who) override;
  void on_disconnect(Who who, const proto::Disconnect& why) override;
  void on_subscribe(Who who, std::string_view channel) override;
  void on_unsubscribe(Who who, std::string_view channel) override;

  /// Users are always tracked, and channels if one of their types is wanted.
  bool tracks(SubjectKind kind) const { return kind == SubjectKind::user || tracks_channels_; }
  /// As OccupancyStore's.
  void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
            EngineCompletion<OccupancyStore::Page> done);

 private:
  using Move = void (Census::*)(const std::string&);

  void record(const Event& event, Move move);

  const config::Events& config_;
  Loop& loop_;
  const bool tracks_channels_;
  Backlog backlog_;
  MemoryOccupancy own_store_{loop_.clock()};
  OccupancyStore& store_;
  Webhook webhook_;
  Journal journal_;
  Census census_;
};

}  // namespace gyre::events
