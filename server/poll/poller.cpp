#include "server/poll/poller.hpp"

#include <algorithm>
#include <chrono>
#include <list>
#include <utility>

#include "proto/json_writer.hpp"
#include "server/poll/polled_channel.hpp"
#include "server/poll/shared_polls.hpp"

namespace gyre {
namespace {

using poll_metrics::Trigger;

constexpr std::chrono::seconds kMinEarlyCycleSpacing{1};

// How often one batch may be halved because its request or its answer was too large. It bounds the
// calls to a backend for which every one is.
constexpr int kMaxSplits = 32;

bool is_too_large(const ProxyError& error) {
  const auto* told = std::get_if<proto::Error>(&error.for_client);
  return error.kind == ProxyError::Kind::unusable && told != nullptr &&
         told->code == proto::errors::too_large.code;
}

}  // namespace

void Poller::on_keys_changed() {
  if (keys_.size() > 0 && !cycles_.running()) cycles_ = run_cycles();
  if (!keys_.has_urgent()) return;
  const auto idle = std::ranges::find(urgent_polls_, false, &Async<>::running);
  if (idle != urgent_polls_.end()) *idle = run_urgent_polls();
}

void Poller::start_cycle_soon() {
  if (cycles_.running() && !std::exchange(wants_cycle_soon_, true)) next_cycle_.wake();
}

Async<> Poller::run_cycles() {
  for (TimePoint last_start = loop_.now(); keys_.size() > 0;) {
    Duration pause = channel_.options().shared_poll.effective_interval();
    if (wants_cycle_soon_) pause = std::min<Duration>(pause, kMinEarlyCycleSpacing);
    if (loop_.now() < last_start + pause) {
      co_await next_cycle_.sleep_until(last_start + pause);
      continue;
    }
    wants_cycle_soon_ = false;
    last_start = loop_.now();
    Async<> cycle = run_cycle(last_start);
    co_await cycle;
  }
  co_return Done{};
}

Async<> Poller::run_cycle(TimePoint start) {
  const std::size_t batch_size = channel_.options().shared_poll.effective_batch_size();
  const auto batches = static_cast<std::int64_t>((keys_.size() + batch_size - 1) / batch_size);
  const Duration spacing = channel_.options().shared_poll.effective_interval() / batches;
  Duration paused{};

  std::list<Async<>> polls;
  std::string cursor;
  for (std::int64_t index = 0; keys_.has_key_after(cursor); ++index) {
    const Duration pause = start + spacing * std::min(index, batches - 1) - loop_.now();
    if (pause > Duration::zero()) {
      paused += pause;
      Async<> sleeping = sleep_for(loop_, pause);
      co_await sleeping;
    }
    Async<Permit> acquiring = acquire(Trigger::timer);
    Permit permit = co_await acquiring;

    const std::uint64_t epoch = channel_.epoch().number;
    Questions questions;
    while (questions.size() < batch_size && keys_.has_key_after(cursor)) {
      keys_.ask_next_in_cycle(cursor, questions);
      co_await MaybeYield{loop_, Work::query};
    }
    polls.remove_if([](const Async<>& one) { return !one.running(); });
    polls.push_back(poll(std::move(questions), epoch, std::move(permit), Trigger::timer));
  }
  for (Async<>& one : polls) co_await one;

  if (!metrics::switches.enabled) co_return Done{};
  const Duration elapsed = loop_.now() - start;
  poll_metrics::cycle_time.at().observe(elapsed);
  poll_metrics::cycle_work_time.at().observe(elapsed - paused);
  co_return Done{};
}

Async<> Poller::run_urgent_polls() {
  // The caller must have stored this coroutine before anything can look for an idle place again.
  Future<Done> started = after_mailbox(loop_);
  co_await started;
  while (keys_.has_urgent()) {
    Async<Permit> acquiring = acquire(Trigger::notification);
    Permit permit = co_await acquiring;

    const std::size_t batch_size = channel_.options().shared_poll.effective_batch_size();
    const std::uint64_t epoch = channel_.epoch().number;
    Questions questions;
    while (questions.size() < batch_size && keys_.has_urgent()) {
      keys_.ask_next_urgent(questions);
      co_await MaybeYield{loop_, Work::query};
    }
    Async<> polling = poll(std::move(questions), epoch, std::move(permit), Trigger::notification);
    co_await polling;
  }
  co_return Done{};
}

// A channel has at most 1 + kMaxUrgentPolls waiting, and the wait cannot fail.
Async<Permit> Poller::acquire(Trigger trigger) {
  const metrics::Stopwatch since_start;
  auto acquiring = polls_.permits().acquire(loop_, std::nullopt);
  auto permit = co_await acquiring;
  since_start.record(poll_metrics::permit_wait_time, trigger);
  co_await MaybeYield{loop_, Work::query};
  co_return std::move(*permit);
}

// Keys whose request or answer is too large are asked for again in halves. Otherwise they would
// fail together in every cycle.
Async<> Poller::poll(Questions questions, std::uint64_t epoch, Permit permit, Trigger trigger) {
  const Permit held = std::move(permit);  // A parameter would outlive the end of the coroutine.
  int splits = 0;
  for (std::size_t count = questions.size(); !questions.empty();) {
    count = std::min(count, questions.size());
    auto calling = call(questions, count, held, trigger);
    const Proxy::Answer answer = co_await calling;
    if (answer) {
      Async<> applying = channel_.apply_answer(answer->body, questions, epoch, trigger);
      co_await applying;
    } else if (is_too_large(answer.error()) && count > 1 && ++splits <= kMaxSplits) {
      count = (count + 1) / 2;
      continue;
    } else {
      channel_.report_failure(trigger, answer.error().reason);
    }
    for (std::size_t i = 0; i < count; ++i) {
      co_await MaybeYield{loop_, Work::query};
      keys_.finish(questions.extract(questions.begin()).key());
    }
    if (!answer) count = questions.size();
  }
  on_keys_changed();
  co_return Done{};
}

// Asks the first `count` questions.
Async<Proxy::Answer> Poller::call(const Questions& questions, std::size_t count, Permit permit,
                                  Trigger trigger) {
  poll_metrics::items.at(trigger, poll_metrics::ItemResult::polled).add(count);
  poll_metrics::request_items.at(channel_.options().shared_poll.proxy_name).observe(count);
  std::string request;
  proto::JsonWriter json{request};
  json.begin_object().key("channel").string(channel_.name()).key("items").begin_array();
  for (auto next = questions.begin(); count > 0; ++next, --count) {
    co_await MaybeYield{loop_, Work::query};
    json.begin_object().key("key").string(next->first);
    if (next->second.sent_version != 0) json.key("version").number(next->second.sent_version);
    json.end_object();
  }
  json.end_array().end_object();

  const metrics::Stopwatch since_start;
  const std::size_t max_data_bytes = polls_.settings(loop_).rules.max_publication_bytes();
  auto calling =
      channel_.proxy().poll(loop_, std::move(request), max_data_bytes, std::move(permit));
  Proxy::Answer answer = co_await calling;
  since_start.record(poll_metrics::call_time, trigger);
  co_return answer;
}

}  // namespace gyre
