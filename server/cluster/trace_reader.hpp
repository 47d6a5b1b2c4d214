#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/cluster/traces.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre {
struct TraceNotice;
}

namespace gyre::cluster {

/// Collects one trace from every node, including those that join later. It reports each node that
/// starts to record, and wherever events may be missing. A node that does not answer does not hold
/// up the others. Destroying the reader ends the trace on all nodes.
///
/// Threads: the loop that opened it. Ownership: borrows `traces`.
class TraceReader {
 public:
  static constexpr std::chrono::milliseconds kInterval{200};

  /// Returns null if this node has Traces::kMaxReaders already.
  static std::unique_ptr<TraceReader> open(Traces& traces, Loop& loop, TraceTarget target);
  ~TraceReader();

  /// Asks the nodes, at most once in an interval, and yields the lines that have arrived, which may
  /// be none. Await one call at a time.
  Async<std::vector<std::string>> next();

 private:
  struct Node {
    std::string name;
    bool can_trace = true;
    std::uint64_t last_batch = 0;
    bool is_recording = false;  // As far as the lines have said.
    std::string problem;        // The last one reported, so that it is not repeated in each round.
    Async<> collecting;
  };

  TraceReader(Traces& traces, Loop& loop, TraceTarget target);

  void update_nodes(const EngineResult<std::vector<Peers::Member>>& members);
  Async<> collect(std::string id, Node& node);
  void add_batch(Node& node, TraceBatch batch);
  void report_problem(Node& node, std::string_view problem);
  void add_notice(const TraceNotice& notice);
  std::vector<std::string> take_lines();

  Traces& traces_;
  Loop& loop_;
  const TraceQuestion question_;
  bool is_cut_off_ = false;
  TimePoint next_round_ = loop_.now();
  Alarm alarm_{loop_};
  std::vector<std::string> lines_;         // These come before the events.
  std::vector<TraceBatch::Event> events_;  // Of all nodes, and their counts of dropped events.
  std::map<std::string, Node> nodes_;      // By id, including this node.
};

}  // namespace gyre::cluster
