#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/cluster/async_scope.hpp"
#include "server/cluster/peers.hpp"

namespace gyre::cluster {

/// The traces that this node records, for the readers on every node. A reader asks each node for
/// its events several times a second. The first question starts the trace there, and each one
/// renews its lease, so a trace ends even if its reader's node crashes.
///
/// Threads: its state is on the home loop, and TraceReader reaches it from any loop. Ownership:
/// borrows its arguments, and outlives the readers.
class Traces {
 public:
  static constexpr std::size_t kMaxReaders = 8;
  static constexpr std::size_t kMaxRecorded = 32;
  /// Longer than the wait for an answer, so that one lost question does not end a trace.
  static constexpr std::chrono::seconds kLease = Peers::kAnswerTimeout + std::chrono::seconds{5};

  Traces(Tracer& tracer, ClientRegistry& clients, Peers& peers);

  /// Call it before the node joins the others or listens.
  void set_node_name(std::string name) { node_name_ = std::move(name); }

 private:
  friend class TraceReader;

  static constexpr std::string_view kNodeIsGone = "the node has stopped, or cannot be heard";

  struct Recording {
    std::shared_ptr<TraceBuffer> buffer;
    TimePoint lease_end;
  };

  // Any loop.

  /// Asks one node, which may be this one.
  Async<EngineResult<TraceBatch>> ask(Loop& loop, std::string node, TraceQuestion question);
  void stop_everywhere(std::string id);

  // The home loop.

  Async<EngineResult<TraceBatch>> answer(TraceQuestion question);
  Async<> answer_own(TraceQuestion question, EngineCompletion<TraceBatch> done);
  Async<> send_stops(std::string id);
  Async<> send_stop(std::string node, std::string id);
  void stop(const std::string& id);
  void stop_expired();

  Tracer& tracer_;
  ClientRegistry& clients_;
  Peers& peers_;
  Loop& home_ = peers_.home();
  std::string node_name_;
  std::atomic<std::size_t> reader_count_ = 0;
  std::map<std::string, Recording> recordings_;  // By the trace's id.
  Timer lease_timer_{Waker::to<&Traces::stop_expired>(*this)};
  AsyncScope scope_{home_};
};

}  // namespace gyre::cluster
