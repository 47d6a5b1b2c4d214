#include "server/cluster/traces.hpp"

#include <algorithm>
#include <functional>

#include "server/client/client.hpp"
#include "server/metrics/instruments.hpp"
#include "server/runtime/log.hpp"
#include "server/trace/trace_buffer.hpp"

namespace gyre::cluster {
namespace {

const metrics::Gauge recorded_traces{
    {"gyre_traces", "Traces that this node records, for readers on any node."}};

void record_present_state(const std::shared_ptr<TraceBuffer>& buffer, const Client& client) {
  const TraceTarget& target = buffer->target();
  if (!target.user.empty()) {
    buffer->add({.kind = TraceEvent::Kind::connected,
                 .user = client.user(),
                 .client = client.id(),
                 .reason = client.describe()});
  }
  for (const Subscription& subscription : client.subscriptions().all()) {
    if (subscription.pending()) continue;
    TraceEvent event{.kind = TraceEvent::Kind::subscribed,
                     .user = client.user(),
                     .client = client.id(),
                     .channel = subscription.channel()};
    if (subscription.options().is_pattern(event.channel)) event.pattern = event.channel;
    if (target.matches(event)) buffer->add(event);
  }
}

}  // namespace

Traces::Traces(Tracer& tracer, ClientRegistry& clients, Peers& peers)
    : tracer_{tracer}, clients_{clients}, peers_{peers} {
  peers_.answer<TraceQuestion>(std::bind_front(&Traces::answer, this));
}

Async<EngineResult<TraceBatch>> Traces::ask(Loop& loop, std::string node, TraceQuestion question) {
  if (node == peers_.self()) {
    Future<EngineResult<TraceBatch>> future{loop};
    home_.post(
        [this, question, done = future.completion()] { scope_.spawn(answer_own(question, done)); });
    co_return co_await future;
  }
  auto asking = peers_.ask(loop, std::move(question), std::move(node));
  auto batches = co_await asking;
  if (!batches) co_return batches.error();
  if (batches->empty()) co_return EngineError{std::string{kNodeIsGone}};
  co_return std::move(batches->front());
}

void Traces::stop_everywhere(std::string id) {
  home_.post([this, trace = std::move(id)] {
    stop(trace);
    scope_.spawn(send_stops(trace));
  });
}

Async<EngineResult<TraceBatch>> Traces::answer(TraceQuestion question) {
  if (question.stop) {
    stop(question.id);
    co_return TraceBatch{};
  }
  if (const auto found = recordings_.find(question.id); found != recordings_.end()) {
    found->second.lease_end = home_.now() + kLease;
    co_return found->second.buffer->take();
  }
  if (recordings_.size() >= kMaxRecorded) {
    co_return EngineError{"it records " + std::to_string(kMaxRecorded) + " traces already"};
  }

  const std::string& user = question.target.user;
  const auto buffer = std::make_shared<TraceBuffer>(question.target, node_name_, home_.clock());
  recordings_[question.id] = {buffer, home_.now() + kLease};
  if (!lease_timer_.pending()) home_.schedule(lease_timer_, kLease);
  tracer_.add(buffer);
  recorded_traces.at().add(1);

  auto visiting = clients_.visit(home_, {.user = user, .any_user = user.empty()},
                                 std::bind_front(record_present_state, buffer));
  co_await visiting;
  co_return buffer->take();
}

Async<> Traces::answer_own(TraceQuestion question, EngineCompletion<TraceBatch> done) {
  auto answering = answer(std::move(question));
  done(co_await answering);
  co_return Done{};
}

Async<> Traces::send_stops(std::string id) {
  const auto members = co_await peers_.members(home_);
  if (!members) co_return Done{};
  for (const Peers::Member& member : *members) {
    if (member.can_trace) scope_.spawn(send_stop(member.id, id));
  }
  co_return Done{};
}

// A failure needs no retry, because the lease ends the trace too.
Async<> Traces::send_stop(std::string node, std::string id) {
  auto asking = ask(home_, std::move(node), {.id = std::move(id), .stop = true});
  const EngineResult<TraceBatch> stopped = co_await asking;
  if (!stopped) log::debug("trace not stopped", {{"error", stopped.error().message}});
  co_return Done{};
}

void Traces::stop(const std::string& id) {
  const auto found = recordings_.find(id);
  if (found == recordings_.end()) return;
  TraceBuffer& buffer = *found->second.buffer;
  tracer_.remove(buffer);
  buffer.take();  // Frees the events. A thread may keep the buffer until the next trace.
  recordings_.erase(found);
  recorded_traces.at().add(-1);
}

void Traces::stop_expired() {
  TimePoint next = TimePoint::max();
  for (auto entry = recordings_.begin(); entry != recordings_.end();) {
    const auto& [id, recording] = *entry++;
    if (recording.lease_end > home_.now()) {
      next = std::min(next, recording.lease_end);
    } else {
      stop(id);
    }
  }
  if (!recordings_.empty()) home_.schedule(lease_timer_, next);
}

}  // namespace gyre::cluster
