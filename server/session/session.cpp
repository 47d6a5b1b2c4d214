#include "server/session/session.hpp"

#include <algorithm>
#include <cassert>
#include <string>
#include <utility>

#include "proto/codec.hpp"
#include "server/client/map_load.hpp"
#include "server/client/map_subscription.hpp"
#include "server/session/commands.hpp"

namespace gyre {
namespace {

namespace disconnects = proto::disconnects;

// Longer input is not even decoded outside a slice for Work::input.
constexpr std::size_t kMaxUnqueuedBytes = std::size_t{4} << 10;

// Unless client.concurrency is set, only subscribes overlap, and only within these two bounds.
constexpr std::int64_t kMaxOverlappingSubscribes = 128;
constexpr std::size_t kMaxOverlappingBytes = std::size_t{256} << 10;

bool is_pong(const proto::Command& command) { return command.id == 0 && !command.has_send; }

bool asks_for_next_page(const Client& client, const proto::Command& command) {
  const auto* request = std::get_if<proto::SubscribeRequest>(&command.request);
  if (request == nullptr || request->type == 0) return false;
  const MapLoad* load = find_map_load(client, request->channel);
  return load != nullptr && load->is_continued_by(*request);
}

bool begins_with_subscribe(proto::Format format, std::string_view input) {
  proto::Command command;
  return proto::CommandReader{format, input}.next(command) == proto::ReadStatus::message &&
         is<proto::SubscribeRequest>(command);
}

}  // namespace

// The commands of one message that have yet to run. They are copied only once.
struct Session::WaitingInput {
  WaitingInput(std::string_view commands, Waker on_turn) : bytes{commands}, job{on_turn} {}

  const std::string bytes;
  std::string_view rest = bytes;
  Timer job;  // Pending while they wait in one of the loop's queues.
};

Session::Session(const ClientContext& context, Loop& loop, Writer& writer, Transport& transport,
                 TransportTraits traits, RequestIdentity request_identity)
    : client_(context, loop, writer, transport, traits, std::move(request_identity),
              Waker::to<&Session::on_progress>(*this)) {}

Session::~Session() = default;

void Session::receive(std::string_view input, bool has_turn) {
  const Loop& loop = client_.loop();
  assert(loop.is_current() && accepts_input());
  client_.outbox().on_input();
  // Subscribes come by the thousand, and cost more than reading them does. When the loop is busy
  // they are queued, so that the sockets behind theirs are reached sooner.
  const bool loop_is_busy =
      !has_turn && !loop.reactor().has_time() && !loop.has_time_for(Work::input);
  if (loop_is_busy && input.size() <= kMaxUnqueuedBytes &&
      begins_with_subscribe(format_of(client_.dialect()), input)) {
    set_waiting_input(input);
    return queue_waiting_input(Work::connect);
  }
  const std::string_view rest = run_commands(input, !loop.has_parcels(), has_turn);
  if (!rest.empty()) set_waiting_input(rest);
}

void Session::connect(proto::ConnectRequest request) {
  if (client_.state() != Client::State::opened) return;
  client_.own_task(execute({.request = std::move(request)}));
}

void Session::on_writer_event(WriterEvent event) {
  switch (event) {
    case WriterEvent::slow:
      return client_.close(disconnects::slow,
                           "slow: more than client.queue_max_size is waiting for it");
    case WriterEvent::evicted:
      return client_.close(
          disconnects::slow,
          "slow: the node is at client.total_queue_max_size, and it was furthest behind");
    case WriterEvent::timed_out:
      return client_.close(disconnects::write_error,
                           "write error: it read nothing for write_timeout");
    case WriterEvent::broken:
    case WriterEvent::finished:
      return client_.close(disconnects::connection_closed);
  }
}

// Whether no further command may start now.
bool Session::is_saturated() const {
  if (client_.closed()) return false;
  const std::int64_t concurrency = client_.settings().client.concurrency;
  return runs_exclusive_command_ || awaits_running_commands_ || client_.outbox().is_backed_up() ||
         running_commands_ >= (concurrency == 0 ? kMaxOverlappingSubscribes : concurrency);
}

// Whether the command may start while others are running. By default those can only be subscribes,
// since every other command is exclusive. A subscribe waits if its result depends on theirs, which
// it does if one of them has its channel, or if they have reserved the rest of channel_limit.
bool Session::may_overlap(const proto::Command& command) const {
  if (client_.settings().client.concurrency != 0 || is_pong(command)) return true;
  if (asks_for_next_page(client_, command)) return true;
  const SubscriptionSet& subscriptions = client_.subscriptions();
  return is<proto::SubscribeRequest>(command) && !subscriptions.contains(channel_of(command)) &&
         subscriptions.has_room_for(1) && overlapping_bytes_ < kMaxOverlappingBytes;
}

// A client may run one small command in each turn without queueing, and more while the loop still
// has time for I/O.
bool Session::may_run_at_once(std::string_view input) const {
  const Loop& loop = client_.loop();
  return input.size() <= kMaxUnqueuedBytes &&
         (last_unqueued_turn_ != loop.turn_number() || loop.reactor().has_time());
}

// Returns the input that has to wait, and makes sure that on_progress() will be called for it. With
// `has_turn`, the first command may run even if the time slice is over.
//
// A reply never overtakes a publication that was made before its command arrived. Unless
// `mailbox_is_read`, such publications may still be in the mailbox, and commands wait for them.
std::string_view Session::run_commands(std::string_view input, bool mailbox_is_read,
                                       bool has_turn) {
  const Loop& loop = client_.loop();
  bool has_caught_up = false;
  proto::CommandReader reader{format_of(client_.dialect()), input};
  while (client_.state() != Client::State::rejected && !client_.closed()) {
    const std::string_view rest = reader.rest();
    if (is_saturated()) return rest;
    const bool has_time = std::exchange(has_turn, false) || loop.has_time_for(Work::input);
    if (!has_time && !rest.empty() && !may_run_at_once(rest)) {
      client_.defer_work();
      return rest;
    }

    proto::Command command;
    const proto::ReadStatus status = reader.next(command);
    if (status == proto::ReadStatus::end) break;
    const bool is_malformed = status == proto::ReadStatus::malformed;

    if (running_commands_ > 0 && (is_malformed || !may_overlap(command))) {
      awaits_running_commands_ = true;
      client_.keep_alive().suspend();  // A pong would not be read until they have ended.
      return rest;
    }

    // A pong has no reply, and the reply to a publish does its own waiting.
    const bool may_skip_mailbox_wait =
        !is_malformed && (is<proto::PublishRequest>(command) || is_pong(command));
    const bool is_in_order =
        may_skip_mailbox_wait || (mailbox_is_read && !client_.outbox().has_held_replies());
    // Several commands in one message go to the queue together, so that their replies share a
    // write. A connect goes on in a queue of its own.
    const bool is_single = reader.rest().empty() || is<proto::ConnectRequest>(command);
    if (is_in_order && !has_time) last_unqueued_turn_ = loop.turn_number();
    if (!rest.empty() && !(is_in_order && (has_time || is_single))) {
      client_.defer_work();
      return rest;
    }

    // This is done only when needed, since a long backlog all at once could make the client slow.
    if (!may_skip_mailbox_wait && !std::exchange(has_caught_up, true)) {
      client_.subscriptions().catch_up();
    }
    if (client_.closed()) break;

    if (is_malformed) {
      client_.close(disconnects::bad_request, "malformed command: " + reader.error().describe());
    } else {
      const std::size_t bytes = rest.size() - reader.rest().size();
      overlapping_bytes_ = static_cast<std::uint32_t>(
          std::min((running_commands_ > 0 ? overlapping_bytes_ : 0) + bytes, kMaxOverlappingBytes));
      client_.meter().on_command(command, bytes);
      dispatch(std::move(command));
    }
  }
  return {};
}

// Empty input clears it.
void Session::set_waiting_input(std::string_view input) {
  const Waker on_turn = Waker::to<&Session::on_input_turn>(*this);
  waiting_input_ = input.empty() ? nullptr : std::make_unique<WaitingInput>(input, on_turn);
  client_.expiry().set_input_waiting(!input.empty());
}

void Session::on_progress() {
  if (client_.closed()) set_waiting_input({});
  if (waiting_input_ && !is_saturated() && !waiting_input_->job.pending()) {
    if (may_run_at_once(waiting_input_->rest)) run_waiting_input(false);
    queue_waiting_input(Work::input);
  }
  if (accepts_input()) client_.transport().resume_input();
}

void Session::queue_waiting_input(Work kind) {
  if (!waiting_input_ || is_saturated() || waiting_input_->job.pending()) return;
  client_.loop().enqueue(kind, waiting_input_->job);
  client_.keep_alive().suspend();  // A pong would not be read until its turn.
}

void Session::on_input_turn() {
  client_.keep_alive().resume();
  run_waiting_input(true);
  if (accepts_input()) client_.transport().resume_input();
}

void Session::run_waiting_input(bool has_turn) {
  waiting_input_->rest = run_commands(waiting_input_->rest, true, has_turn);
  if (waiting_input_->rest.empty()) set_waiting_input({});
}

void Session::dispatch(proto::Command command) {
  // Loading a map counts as one subscribe, however many pages it takes.
  const std::optional<LimitedOperation> operation =
      asks_for_next_page(client_, command) ? std::nullopt : operation_of(command);
  if (!client_.connected() && !is<proto::ConnectRequest>(command)) {
    client_.close(disconnects::bad_request, "the first command must be connect");
  } else if (is_pong(command)) {
    if (client_.keep_alive().on_pong()) return client_.meter().on_pong(client_.keep_alive());
    client_.close(disconnects::bad_request, "a command has no id, and no ping awaits a pong");
  } else if (const auto error = operation ? check_rate(client_, *operation) : std::nullopt) {
    refuse_command(client_, command, *error);
  } else if (client_.context().limits.has_shared() && operation &&
             !is<proto::SubscribeRequest>(command)) {
    client_.own_task(execute_within_shared_rate(std::move(command)));
  } else {
    client_.own_task(execute(std::move(command)));
  }
}

// Nothing overtakes a command while Redis is asked about it, so commands start in their order.
// A subscribe does not come this way. It reserves its channel first and asks afterwards, so that
// the subscribes after it need not wait for Redis.
Async<> Session::execute_within_shared_rate(proto::Command command) {
  auto checking = check_shared_rate(client_, *operation_of(command));
  runs_exclusive_command_ = true;
  const CommandResult allowed = co_await checking;
  runs_exclusive_command_ = false;
  if (client_.closed()) co_return Done{};
  if (!allowed) {
    refuse_command(client_, command, allowed.error());
    co_return Done{};
  }
  auto executing = execute(std::move(command));
  client_.defer_work();
  co_return co_await executing;
}

Async<> Session::execute(proto::Command command) {
  const bool is_exclusive = client_.settings().client.concurrency == 0
                                ? !is<proto::SubscribeRequest>(command)
                                : is<proto::ConnectRequest>(command) ||
                                      is<proto::UnsubscribeRequest>(command) ||
                                      changes_tracking(command);
  if (is_exclusive) runs_exclusive_command_ = true;
  ++running_commands_;
  const metrics::Stopwatch since_start;
  KeepAlive& keep_alive = client_.keep_alive();

  Async<CommandResult> handler = run_command(client_, command);
  const bool blocks_input = handler.running() && is_saturated();
  if (blocks_input) keep_alive.suspend();  // A pong would not be read meanwhile.
  const CommandResult result = co_await handler;
  if (blocks_input) keep_alive.resume();

  if (!is_one_way(client_.dialect())) ClientMeter::on_executed(command, since_start);
  if (--running_commands_ == 0 && std::exchange(awaits_running_commands_, false)) {
    keep_alive.resume();
  }
  if (is_exclusive) runs_exclusive_command_ = false;
  if (!result && !client_.closed()) refuse_command(client_, command, result.error());
  // The commands that came with a connect run in the same turn, so that the replies share a write.
  if (is<proto::ConnectRequest>(command)) queue_waiting_input(Work::input);
  co_return Done{};
}

}  // namespace gyre
