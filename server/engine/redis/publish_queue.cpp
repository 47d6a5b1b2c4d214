#include "server/engine/redis/publish_queue.hpp"

#include <utility>

namespace gyre::redis {
namespace {

// How often the deadlines of waiting calls and of the readers are checked.
constexpr std::chrono::milliseconds kWaitingCheckInterval{100};

// A marker or a receipt is "<node> <position>". A node's first marker on a new pub/sub connection,
// and its last before it stops, have one of these suffixes.
constexpr std::string_view kNewReader = " new";
constexpr std::string_view kLeaving = " gone";

std::pair<std::string_view, std::uint64_t> node_and_position(std::string_view message) {
  const std::size_t space = message.find(' ');
  return {message.substr(0, space), leading_number(message.substr(space + 1))};
}

}  // namespace

bool PublishQueue::may_send(const Request& request) {
  return request.pubsub_bytes == 0 || (lease_.valid() && window_.is_open(env_.loop.now()));
}

void PublishQueue::call(Request request, EngineCompletion<Reply> done) {
  const bool has_turn =
      waiting_.empty() || (request.pubsub_bytes == 0 && !waiting_by_slot_.contains(request.slot));
  if (has_turn && may_send(request)) return send(std::move(request), std::move(done));
  if (waiting_bytes_ > Router::max_unanswered_bytes()) {
    return done(EngineError{"too many publications are waiting to be sent to Redis"});
  }

  ++waiting_by_slot_[request.slot];
  waiting_bytes_ += request.bytes();
  waiting_.push_back(
      {std::move(request), std::move(done), env_.loop.now() + env_.config.io_timeout});
  if (!timer_.pending()) env_.loop.defer(timer_);
}

void PublishQueue::send(Request request, EngineCompletion<Reply> done) {
  const std::uint16_t slot = request.slot;
  const std::size_t bytes = request.pubsub_bytes;
  if (request.max_extra_bytes > 0) done = reserve_extra_bytes(request, std::move(done));
  router_.call(std::move(request), std::move(done));
  count_published(slot, bytes);
}

// Only Redis knows how much the script adds, so the window assumes the worst until it has replied.
EngineCompletion<Reply> PublishQueue::reserve_extra_bytes(const Request& request,
                                                          EngineCompletion<Reply> done) {
  window_.reserve(request.max_extra_bytes);
  return [this, slot = request.slot, reserved = request.max_extra_bytes,
          done = std::move(done)](EngineResult<Reply> reply) {
    window_.release(reserved);
    if (reply) count_published(slot, static_cast<std::size_t>((*reply)[1].integer()));
    resume();
    done(std::move(reply));
  };
}

void PublishQueue::count_published(std::uint16_t slot, std::size_t bytes) {
  if (const auto marker = window_.on_published(bytes, env_.loop.now())) {
    send_marker(slot, *marker, {});
  }
}

void PublishQueue::resume() {
  if (!waiting_.empty()) env_.loop.defer(timer_);
}

void PublishQueue::send_waiting() {
  while (!waiting_.empty()) {
    const bool ready = may_send(waiting_.front().request);
    std::optional<EngineError> error = lease_.error();
    if (!error && env_.loop.now() >= waiting_.front().deadline) {
      error = EngineError{lease_.valid()
                              ? "the nodes did not read earlier publications within io_timeout"
                              : "Redis's master could not be confirmed within io_timeout"};
    }
    if (!ready && !error) return env_.loop.schedule(timer_, kWaitingCheckInterval);

    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= next.request.bytes();
    if (--waiting_by_slot_[next.request.slot] == 0) waiting_by_slot_.erase(next.request.slot);
    ready ? send(std::move(next.request), std::move(next.done)) : next.done(*error);
    if (!waiting_.empty() && env_.loop.slice_is_over()) return resume();
  }
  for (Completion<Done>& done : std::exchange(drains_, {})) router_.drain(std::move(done));
}

void PublishQueue::drain(Completion<Done> done) {
  waiting_.empty() ? router_.drain(std::move(done)) : drains_.push_back(std::move(done));
}

void PublishQueue::send_marker(std::uint16_t slot, std::uint64_t position,
                               std::string_view suffix) {
  const std::string marker = (node_id_ + ' ' + std::to_string(position)).append(suffix);
  router_.call({.slot = slot, .arguments = {"PUBLISH", names_.flow_topic({}), marker}},
               [](const auto& /*reply*/) {});
}

void PublishQueue::announce_reader() { send_marker(0, window_.position(), kNewReader); }

void PublishQueue::stop_reading() {
  reading_ = false;
  send_marker(0, window_.position(), kLeaving);
}

void PublishQueue::on_marker(std::string_view message) {
  if (!reading_) return;
  const auto [publisher, position] = node_and_position(message);
  if (message.ends_with(kLeaving)) {
    window_.forget_reader(publisher);
    return resume();
  }
  if (message.ends_with(kNewReader)) window_.on_new_reader(publisher, env_.loop.now());
  const std::string receipt = node_id_ + ' ' + std::to_string(position);
  router_.call({.arguments = {"PUBLISH", names_.flow_topic(publisher), receipt}},
               [](const auto& /*reply*/) {});
}

void PublishQueue::on_receipt(std::string_view message) {
  const auto [reader, position] = node_and_position(message);
  window_.on_receipt(reader, position, env_.loop.now());
  resume();
}

void PublishQueue::keep_readers(const std::vector<std::string>& nodes) {
  window_.keep_readers(nodes, env_.loop.now());
}

}  // namespace gyre::redis
