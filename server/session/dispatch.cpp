// From input to running commands: in what order, how many at once, and what comes of a failure.

#include <algorithm>
#include <array>
#include <cassert>
#include <type_traits>
#include <utility>

#include "proto/codec.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/session/pacing.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

// Longer input is not even decoded outside a slice for Work::input.
constexpr std::size_t kMaxPromptBytes = std::size_t{4} << 10;

// The commands that overlap by default are held in memory together, so their bytes are bounded.
constexpr std::size_t kMaxOverlappingBytes = std::size_t{256} << 10;

constexpr std::array<std::string_view, std::variant_size_v<decltype(proto::Command::request)>>
    kMethods{"unknown", "connect",  "ping",           "subscribe", "unsubscribe",
             "publish", "presence", "presence_stats", "history",   "rpc",
             "send",    "refresh",  "sub_refresh"};

template <class Request>
bool is(const proto::Command& command) {
  return std::holds_alternative<Request>(command.request);
}

bool begins_with_subscribe(proto::Format format, std::string_view input) {
  proto::Command command;
  return proto::CommandReader{format, input}.next(command) == proto::ReadStatus::message &&
         is<proto::SubscribeRequest>(command);
}

bool is_pong(const proto::Command& command) { return command.id == 0 && !command.has_send; }

std::string_view channel_of(const proto::Command& command) {
  return std::visit(
      [](const auto& request) -> std::string_view {
        if constexpr (requires { request.channel; }) return request.channel;
        return {};
      },
      command.request);
}

// A connect is limited too, but only once its user is known.
std::optional<Operation> operation_of(const proto::Command& command) {
  using Limits = config::CommandLimits;
  const auto in_channel = [&](auto kind) { return Operation{kind, channel_of(command)}; };
  if (is<proto::SubscribeRequest>(command)) return in_channel(&Limits::subscribe);
  if (is<proto::UnsubscribeRequest>(command)) return in_channel(&Limits::unsubscribe);
  if (is<proto::PublishRequest>(command)) return in_channel(&Limits::publish);
  if (is<proto::HistoryRequest>(command)) return in_channel(&Limits::history);
  if (is<proto::PresenceRequest>(command)) return in_channel(&Limits::presence);
  if (is<proto::PresenceStatsRequest>(command)) return in_channel(&Limits::presence_stats);
  if (is<proto::SubRefreshRequest>(command)) return in_channel(&Limits::sub_refresh);
  if (is<proto::RefreshRequest>(command)) return Operation{&Limits::refresh};
  const auto* rpc = std::get_if<proto::RPCRequest>(&command.request);
  if (rpc != nullptr) return Operation{&Limits::rpc, rpc->method};
  return std::nullopt;
}

template <class Request>
constexpr bool kUnsupported =
    std::is_same_v<Request, std::monostate> || std::is_same_v<Request, proto::PingRequest> ||
    std::is_same_v<Request, proto::SendRequest>;

Async<Verdict> unsupported(const proto::Command& command) {
  if (is<proto::SendRequest>(command)) {
    co_return Failure{proto::disconnects::not_available, "nothing receives a send"};
  }
  if (is<proto::PingRequest>(command) && !command.only_ping) {
    co_return Failure{proto::errors::not_available, "only the server pings"};
  }
  co_return bad_request("the command has no request");
}

}  // namespace

bool Session::saturated() const {
  if (closed()) return false;
  const std::int64_t limit =
      config().concurrency == 0 ? kMaxParallelSubscribes : config().concurrency;
  return exclusive_ || draining_ || backed_up_ || running_ >= limit;
}

// Whether the command may start while others are running. By default those can only be subscribes,
// since every other command is exclusive. A subscribe waits if its answer depends on theirs, which
// it does if one of them has its channel, or if they have reserved the rest of channel_limit.
bool Session::may_overlap(const proto::Command& command) const {
  if (config().concurrency != 0 || is_pong(command)) return true;
  return is<proto::SubscribeRequest>(command) && !subscriptions_.contains(channel_of(command)) &&
         !exceeds_channel_limit(subscriptions_.size() + 1) &&
         overlapping_bytes_ < kMaxOverlappingBytes;
}

void Session::receive(std::string_view input, bool has_turn) {
  assert(loop_.is_current() && accepts_input());
  if (!writer_.blocked()) reply_bytes_ = 0;
  // Subscribes come by the thousand and cost more than reading them does. They make way, so that
  // the sockets behind theirs are reached sooner.
  const bool is_in_crowd =
      !has_turn && !loop_.reactor().has_time() && !loop_.has_time_for(Work::input);
  const bool makes_way = is_in_crowd && input.size() <= kMaxPromptBytes &&
                         begins_with_subscribe(format_of(dialect()), input);
  const std::string_view rest =
      makes_way ? input : run_commands(input, !loop_.has_parcels(), has_turn);
  if (rest.empty()) return;
  waiting_input_ = std::make_unique<WaitingInput>(rest, Waker::to<&Session::on_input_turn>(*this));
  if (makes_way) queue_waiting_input(Work::connect);
}

void Session::resume_input() {
  if (waiting_input_ && !saturated() && !waiting_input_->job.pending()) {
    if (may_run_at_once(waiting_input_->rest)) run_waiting_input(false);
    queue_waiting_input(Work::input);
  }
  if (accepts_input()) transport_.resume_input();
}

void Session::queue_waiting_input(Work kind) {
  if (!waiting_input_ || saturated() || waiting_input_->job.pending()) return;
  loop_.enqueue(kind, waiting_input_->job);
  keep_alive_.suspend();  // A pong would not be read until its turn.
}

void Session::on_input_turn() {
  keep_alive_.resume();
  run_waiting_input(true);
  if (!waiting_input_) resume_input();
}

void Session::run_waiting_input(bool has_turn) {
  waiting_input_->rest = run_commands(waiting_input_->rest, true, has_turn);
  if (waiting_input_->rest.empty()) waiting_input_.reset();
}

// A client's share of a turn is one small command. While no crowd waits for I/O, it may take more.
bool Session::may_run_at_once(std::string_view input) const {
  return input.size() <= kMaxPromptBytes &&
         (turn_of_share_ != loop_.turn_number() || loop_.reactor().has_time());
}

void Session::connect(proto::ConnectRequest request) {
  if (state_ == State::opened) keep(execute({.request = std::move(request)}));
}

// Returns the input that has to wait, and sees to it that settle() comes back for it. With
// `has_turn`, the first command may run whatever the time.
//
// A reply never overtakes a publication that was made before its command arrived: unless
// `caught_up`, some are still in the mailbox. Publishes need not wait, since their replies do.
std::string_view Session::run_commands(std::string_view input, bool caught_up, bool has_turn) {
  bool has_taken_backlogs = false;
  proto::CommandReader reader{format_of(dialect()), input};
  while (state_ != State::failed && !closed()) {
    const std::string_view rest = reader.rest();
    if (saturated()) return rest;
    const bool has_time = std::exchange(has_turn, false) || loop_.has_time_for(Work::input);
    if (!has_time && !rest.empty() && !may_run_at_once(rest)) {
      loop_.defer(settle_);
      return rest;
    }

    proto::Command command;
    const proto::ReadStatus status = reader.next(command);
    if (status == proto::ReadStatus::end) break;

    if (running_ > 0 && (status == proto::ReadStatus::malformed || !may_overlap(command))) {
      draining_ = true;
      keep_alive_.suspend();  // A pong would not be read until then.
      return rest;
    }

    const bool is_hasty = status == proto::ReadStatus::message &&
                          (is<proto::PublishRequest>(command) || is_pong(command));
    const bool is_in_order = is_hasty || (caught_up && held_replies_.empty());
    // Several commands in one message go to the queue together, so that their replies share a
    // write. A connect goes on in a queue of its own.
    const bool is_single = reader.rest().empty() || is<proto::ConnectRequest>(command);
    if (is_in_order && !has_time) turn_of_share_ = loop_.turn_number();
    if (!rest.empty() && !(is_in_order && (has_time || is_single))) {
      loop_.defer(settle_);
      return rest;
    }

    // Not for a pong, which has no reply: a long backlog all at once could make the client slow.
    if (!is_hasty && !std::exchange(has_taken_backlogs, true)) catch_up();
    if (closed()) break;

    if (status == proto::ReadStatus::malformed) {
      close(proto::disconnects::bad_request, "malformed command: " + reader.error().describe());
    } else {
      const std::size_t bytes = rest.size() - reader.rest().size();
      overlapping_bytes_ = static_cast<std::uint32_t>(
          std::min((running_ > 0 ? overlapping_bytes_ : 0) + bytes, kMaxOverlappingBytes));
      meter_.on_command(command, bytes);
      dispatch(std::move(command));
    }
  }
  return {};
}

void Session::dispatch(proto::Command command) {
  const std::optional<Operation> operation = operation_of(command);
  if (!connected() && !is<proto::ConnectRequest>(command)) {
    close(proto::disconnects::bad_request, "the first command must be connect");
  } else if (is_pong(command)) {
    if (keep_alive_.on_pong()) return meter_.on_pong(keep_alive_);
    close(proto::disconnects::bad_request, "a command has no id, and no ping awaits a pong");
  } else if (const Verdict failure = operation ? check_rate(*operation) : std::nullopt) {
    refuse(command, *failure);
  } else if (node_.limits.has_shared() && operation && !is<proto::SubscribeRequest>(command)) {
    keep(execute_within_shared_rate(std::move(command)));
  } else {
    keep(execute(std::move(command)));
  }
}

Verdict Session::check_rate(Operation operation) {
  const config::RateLimit& limits = config().rate_limit;
  if (!limits.client_command.enabled && !limits.user_command.enabled) return std::nullopt;

  auto excess = node_.limits.check_client(operation, profile().allowance);
  if (!excess) excess = node_.limits.check_user(operation, user_);
  if (!excess) return std::nullopt;
  return Failure{proto::errors::too_many_requests, std::string{*excess}};
}

Async<Verdict> Session::check_shared_rate(Operation operation) {
  auto checking = paced(loop_, Work::query, node_.limits.check_shared(loop_, operation, user_));
  const std::optional<std::string_view> excess = co_await checking;
  if (!excess) co_return std::nullopt;
  co_return Failure{proto::errors::too_many_requests, std::string{*excess}};
}

// Nothing overtakes a command while Redis is asked about it, so commands start in their order.
// A subscribe does not come this way. It reserves its channel first and asks afterwards, so that
// the subscribes after it need not wait for the answer.
Async<> Session::execute_within_shared_rate(proto::Command command) {
  auto checking = check_shared_rate(*operation_of(command));
  exclusive_ = true;
  const Verdict failure = co_await checking;
  exclusive_ = false;
  if (closed()) co_return Done{};
  if (failure) {
    refuse(command, *failure);
    co_return Done{};
  }
  auto executing = execute(std::move(command));
  loop_.defer(settle_);
  co_return co_await executing;
}

Async<> Session::execute(proto::Command command) {
  const bool exclusive = config().concurrency == 0 ? !is<proto::SubscribeRequest>(command)
                                                   : is<proto::ConnectRequest>(command) ||
                                                         is<proto::UnsubscribeRequest>(command);
  if (exclusive) exclusive_ = true;
  ++running_;
  const metrics::Stopwatch since_start;

  Async<Verdict> handler = std::visit(
      [&](auto& request) {
        if constexpr (kUnsupported<std::decay_t<decltype(request)>>) {
          return unsupported(command);
        } else {
          return handle(command.id, request);
        }
      },
      command.request);
  // A pong that is sent meanwhile has to wait its turn.
  const bool holds_up_input = handler.running() && saturated();
  if (holds_up_input) keep_alive_.suspend();
  const Verdict failure = co_await handler;
  if (holds_up_input) keep_alive_.resume();

  if (dialect() != Dialect::one_way) SessionMeter::on_executed(command, since_start);
  if (--running_ == 0 && std::exchange(draining_, false)) keep_alive_.resume();
  if (exclusive) exclusive_ = false;
  if (failure && !closed()) refuse(command, *failure);
  // The commands that came with a connect run in the same turn, so that the replies share a write.
  if (is<proto::ConnectRequest>(command)) queue_waiting_input(Work::input);
  co_return Done{};
}

void Session::refuse(const proto::Command& command, const Failure& failure) {
  log_refusal(kMethods[command.request.index()], channel_of(command), failure);
  const auto* error = std::get_if<proto::Error>(&failure.outcome);
  if (error == nullptr) return close(std::get<proto::Disconnect>(failure.outcome), failure.reason);
  if (!connected()) return turn_away(command, *error, failure.reason);
  if (config().rate_limit.client_error.enabled &&
      error->code != proto::errors::internal_server_error.code) {
    const auto excess = node_.limits.check_error(profile().allowance);
    if (excess) return close(proto::disconnects::too_many_errors, *excess);
  }
  Packet packet = meter_.encode(dialect(), command, *error);
  if (held_replies_.empty()) return send(std::move(packet));
  held_replies_.push_back(std::move(packet));
}

void Session::log_refusal(std::string_view method, std::string_view channel,
                          const Failure& failure) const {
  const std::uint32_t code = std::visit([](const auto& how) { return how.code; }, failure.outcome);
  const bool our_fault = code == proto::errors::internal_server_error.code ||
                         code == proto::disconnects::internal_server_error.code;
  static log::Throttled refused{"command refused"};
  refused.write(our_fault ? log::Level::error : log::Level::info, failure.reason,
                {{"method", method},
                 {"channel", channel},
                 {"client", client_id_},
                 {"user", user_},
                 {"code", code},
                 {"reason", failure.reason}});
}

}  // namespace gyre
