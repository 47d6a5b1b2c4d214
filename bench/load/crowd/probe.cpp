#include "bench/load/crowd/probe.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <ctime>

#include <fmt/core.h>

namespace gyre::load {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view probe_channel = "bench-probe";
constexpr Duration warm_up = 50ms;

/// The kernel brings a running process's CPU clock up to date only this often.
Duration scheduler_tick() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return std::chrono::nanoseconds{tick.tv_nsec};
}

/// Makes this thread take the core from `other` as soon as it wakes. Raising this thread needs a
/// privilege. Lowering the other does not, but slows the crowd down on a busy machine.
void take_priority_over(pthread_t other) {
  const sched_param raised{.sched_priority = 1};
  const sched_param lowered{};
  if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &raised) == 0) return;
  pthread_setschedparam(other, SCHED_IDLE, &lowered);
}

}  // namespace

Probe::Probe(const CrowdPlan& plan, const ServerAccess& server, const ProcessMeter& meter)
    : plan_{plan},
      meter_{meter},
      interval_{from_seconds(1.0 / plan.probe_rate)},
      api_{poller_, server.api, plan.target.api_key},
      commander_{poller_, server, connect_as("probe", plan.target)} {
  commander_.record_arrival_times();
  commander_.on_message = [this](std::string_view message) {
    if (!JsonClient::is_reply(message)) return false;
    note_answer(commands_, commands_.completed, commander_, figures_.command_stall);
    return true;
  };
  const std::array channels{std::string{probe_channel}};
  while (subscribers_.size() < plan.probe_subscribers) {
    JsonClient& subscriber =
        subscribers_.emplace_back(poller_, server, connect_as("probe", plan.target), channels);
    subscriber.record_arrival_times();
    subscriber.on_message = [this, &subscriber, next = std::uint64_t{0}](auto message) mutable {
      std::uint64_t number = 0;
      if (payloads_.find(message, number) != Payloads::Found::intact) return false;
      if (number != next++) throw CheckFailure{"the probe got a publication out of turn"};
      receive_publication(subscriber, number);
      return true;
    };
  }

  const Time deadline = Clock::now() + from_seconds(plan.timeout);
  while (!commander_.has_joined() || !std::ranges::all_of(subscribers_, &Client::has_joined)) {
    if (Clock::now() >= deadline) throw Failure{"the probe's clients got no answer"};
    poller_.poll_until(deadline);
  }
  watch(Clock::now() + warm_up);
  figures_ = {};
}

void Probe::start() {
  std::promise<void> started;
  const std::future<void> has_started = started.get_future();
  auto run = [this, crowd = pthread_self(), started = std::move(started)]() mutable {
    take_priority_over(crowd);
    started.set_value();
    try {
      watch(Time::max());
    } catch (...) {
      failed_ = true;
      throw;
    }
  };
  thread_ = std::async(std::launch::async, std::move(run));
  has_started.wait();
}

ProbeFigures Probe::finish() {
  stopping_ = true;
  thread_.get();
  return figures_;
}

void Probe::watch(Time end) {
  // The two kinds take turns, so that neither waits behind the other.
  publications_.next_due = Clock::now();
  commands_.next_due = publications_.next_due + interval_ / 2;
  const Time first_command = commands_.next_due;
  for (;;) {
    // However short the time, there is one request of each kind.
    const bool sending = commands_.next_due == first_command || (!stopping_ && Clock::now() < end);
    if (sending && begin_if_due(publications_, subscribers_.size())) publish();
    if (sending && begin_if_due(commands_, 1)) {
      commander_.command(R"("unsubscribe":{"channel":"bench-unused"})");
    }

    Time wake = Time::max();
    for (const Series* series : {&commands_, &publications_}) {
      if (sending && has_room(*series)) wake = std::min(wake, series->next_due);
      if (series->in_flight.empty()) continue;
      const Time deadline = series->in_flight.front().sent + from_seconds(plan_.timeout);
      if (Clock::now() >= deadline) throw CheckFailure{"the probe got no answer"};
      wake = std::min(wake, deadline);
    }
    if (wake == Time::max()) return;
    poller_.poll_until(wake);
  }
}

bool Probe::has_room(const Series& series) const {
  return plan_.probe_pipelined || series.in_flight.empty();
}

bool Probe::begin_if_due(Series& series, std::size_t answers) {
  const Time due = series.next_due;
  if (!has_room(series) || Clock::now() < due) return false;
  series.next_due += interval_;
  const Duration cpu = meter_.total_cpu();
  const Time now = Clock::now();
  series.in_flight.push_back({.due = due, .sent = now, .cpu_when_sent = cpu, .awaited = answers});
  figures_.lateness.add(now - (plan_.probe_pipelined ? due : std::max(due, series.last_answer)));
  return true;
}

void Probe::publish() {
  std::string body = fmt::format(R"({{"channel":"{}","data":)", probe_channel);
  payloads_.append(body, published_++);
  api_.call("publish", body + "}", expect_success);
}

void Probe::receive_publication(const JsonClient& subscriber, std::uint64_t number) {
  if (number >= published_) throw CheckFailure{"the probe got a publication that it did not make"};
  figures_.latency.add(Clock::now() -
                       publications_.in_flight[number - publications_.completed].due);
  note_answer(publications_, number, subscriber, figures_.publication_stall);
}

void Probe::note_answer(Series& series, std::uint64_t number, const JsonClient& client,
                        Duration& longest_stall) {
  if (series.in_flight.empty()) throw CheckFailure{"the probe got a reply twice"};
  series.last_answer = std::max(series.last_answer, client.arrival_time());
  Request& request = series.in_flight[number - series.completed];
  if (--request.awaited > 0) return;

  // Each of these is an upper bound on the CPU that a server on one core used during the wait. The
  // first is exact if the server had its core all the time, however late this thread woke up.
  const Duration waited = series.last_answer - request.sent;
  const Duration counted = meter_.total_cpu() - request.cpu_when_sent + scheduler_tick();
  longest_stall = std::max(longest_stall, std::min(waited, counted));
  figures_.longest_wait = std::max(figures_.longest_wait, waited);
  series.in_flight.pop_front();
  ++series.completed;
}

}  // namespace gyre::load
