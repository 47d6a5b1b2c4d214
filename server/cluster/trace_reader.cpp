#include "server/cluster/trace_reader.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "server/runtime/random.hpp"
#include "server/trace/trace_json.hpp"

namespace gyre::cluster {

std::unique_ptr<TraceReader> TraceReader::open(Traces& traces, Loop& loop, TraceTarget target) {
  if (++traces.reader_count_ > Traces::kMaxReaders) {
    --traces.reader_count_;
    return nullptr;
  }
  return std::unique_ptr<TraceReader>{new TraceReader{traces, loop, std::move(target)}};
}

TraceReader::TraceReader(Traces& traces, Loop& loop, TraceTarget target)
    : traces_{traces}, loop_{loop}, question_{.id = random_uuid(), .target = std::move(target)} {
  nodes_[traces_.peers_.self()].name = traces_.node_name_;
}

TraceReader::~TraceReader() {
  traces_.stop_everywhere(question_.id);
  --traces_.reader_count_;
}

Async<std::vector<std::string>> TraceReader::next() {
  if (loop_.now() < next_round_) co_await sleep_for(loop_, next_round_ - loop_.now());
  next_round_ = loop_.now() + kInterval;

  const auto members = co_await traces_.peers_.members(loop_);
  update_nodes(members);
  for (auto& [id, node] : nodes_) {
    if (node.can_trace && !node.collecting.running()) node.collecting = collect(id, node);
  }
  // Waiting for all answers lets the events of different nodes be put in order of time.
  const auto is_collecting = [](const auto& entry) { return entry.second.collecting.running(); };
  while (loop_.now() < next_round_ && std::ranges::any_of(nodes_, is_collecting)) {
    co_await alarm_.sleep_until(next_round_);
  }
  co_return take_lines();
}

void TraceReader::update_nodes(const EngineResult<std::vector<Peers::Member>>& members) {
  const bool was_cut_off = std::exchange(is_cut_off_, !members);
  if (!members) {
    if (was_cut_off) return;
    return add_notice(
        {.kind = "gap", .node = traces_.node_name_, .reason = members.error().message});
  }

  for (auto entry = nodes_.begin(); entry != nodes_.end();) {
    const bool is_running = entry->first == traces_.peers_.self() ||
                            std::ranges::count(*members, entry->first, &Peers::Member::id) > 0;
    if (!is_running) report_problem(entry->second, Traces::kNodeIsGone);
    entry = is_running ? std::next(entry) : nodes_.erase(entry);
  }
  for (const Peers::Member& member : *members) {
    Node& node = nodes_[member.id];
    node.name = member.name;
    node.can_trace = member.can_trace;
    if (!node.can_trace) report_problem(node, "the node runs a release that cannot be traced");
  }
}

Async<> TraceReader::collect(std::string id, Node& node) {
  auto asking = traces_.ask(loop_, std::move(id), question_);
  EngineResult<TraceBatch> batch = co_await asking;
  if (batch) {
    add_batch(node, std::move(*batch));
  } else {
    report_problem(node, batch.error().message);
  }
  alarm_.wake();
  co_return Done{};
}

void TraceReader::add_batch(Node& node, TraceBatch batch) {
  // The number is 1 again if the lease ran out, and skips one if an answer was lost.
  const bool follows = batch.number == node.last_batch + 1;
  if (node.is_recording && !follows) {
    report_problem(node, "the reader fell behind, or an answer was lost");
  }
  node.last_batch = batch.number;
  node.problem.clear();
  if (!std::exchange(node.is_recording, true)) add_notice({.kind = "start", .node = node.name});

  std::int64_t time_ms = loop_.clock().unix_millis();
  if (!batch.events.empty()) time_ms = std::max(time_ms, batch.events.back().time_ms);
  std::ranges::move(batch.events, std::back_inserter(events_));
  for (const auto& [kind, count] : batch.dropped) {
    const TraceNotice dropped{.kind = "dropped", .node = node.name, .event = kind, .count = count};
    events_.push_back({time_ms, trace_line(dropped, time_ms)});
  }
}

void TraceReader::report_problem(Node& node, std::string_view problem) {
  node.is_recording = false;
  if (node.problem == problem) return;
  node.problem = problem;
  add_notice({.kind = "gap", .node = node.name, .reason = problem});
}

void TraceReader::add_notice(const TraceNotice& notice) {
  lines_.push_back(trace_line(notice, loop_.clock().unix_millis()));
}

std::vector<std::string> TraceReader::take_lines() {
  std::ranges::stable_sort(events_, {}, &TraceBatch::Event::time_ms);
  for (TraceBatch::Event& event : events_) lines_.push_back(std::move(event.json));
  events_.clear();
  return std::exchange(lines_, {});
}

}  // namespace gyre::cluster
