// What a wave of timeouts on a crowded Channel does to the rest of its event loop.

#include <chrono>
#include <deque>
#include <optional>
#include <string>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "bench/queues/comparison.hpp"
#include "queue/async_channel.hpp"

namespace gyre::bench {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr int kTimedSends = 4096;
constexpr std::chrono::milliseconds kTimeout{100};

struct WaveTimes {
  Clock::duration bystander_fired{};  // From when it was set.
  Clock::duration all_timed_out{};    // From when the first timeout was handled.
  int timed_out = 0;
};

struct Timeout {
  Timeout(asio::io_context& loop, Clock::time_point deadline) : timer{loop, deadline} {}
  asio::steady_timer timer;
  asio::cancellation_signal signal;
};

WaveTimes time_out_behind(int parked) {
  asio::io_context loop{1};
  auto channel = Channel<int>::bounded(1);
  // The first of these fills the channel.
  for (int i = 0; i <= parked; ++i) {
    async_send(loop.get_executor(), channel.sender, i, [](error_code, std::optional<int>) {});
  }

  // One deadline for all, so that the timeouts come as a single wave.
  const auto start = Clock::now();
  WaveTimes times;
  std::optional<Clock::time_point> first_timeout;
  std::deque<Timeout> timeouts;
  for (int i = 0; i < kTimedSends; ++i) {
    Timeout& timeout = timeouts.emplace_back(loop, start + kTimeout);
    timeout.timer.async_wait([&](error_code) {
      if (!first_timeout) first_timeout = Clock::now();
      timeout.signal.emit(asio::cancellation_type::total);
    });
    const auto count = [&](error_code error, std::optional<int> /*unsent*/) {
      if (error == asio::error::operation_aborted && ++times.timed_out == kTimedSends) {
        times.all_timed_out = Clock::now() - *first_timeout;
      }
    };
    async_send(loop.get_executor(), channel.sender, i,
               asio::bind_cancellation_slot(timeout.signal.slot(), count));
  }

  // Due last, so that it waits behind every timeout.
  asio::steady_timer bystander{loop, start + kTimeout + Clock::duration{1}};
  bystander.async_wait([&](error_code) {
    times.bystander_fired = Clock::now() - start;
    // Behind the aborted sends' handlers: releasing the crowd is no part of their cost.
    asio::post(loop, [&] { channel.receiver.close(); });
  });
  loop.run();
  return times;
}

Comparison measure(const std::string& name, int parked, Clock::duration WaveTimes::* figure) {
  const auto run = [=](benchmark::State& state) {
    for ([[maybe_unused]] auto _ : state) {
      const WaveTimes times = time_out_behind(parked);
      state.SetIterationTime(std::chrono::duration<double>{times.*figure}.count());
      if (times.timed_out != kTimedSends) state.SkipWithError("not every send timed out");
    }
  };
  return {.family = "TimedWaiters",
          .name = std::to_string(parked) + "/" + name,
          .contenders = {{"gyre", run}},
          .self_timed = true};
}

}  // namespace

void add_timed_waiter_comparisons(Comparisons& comparisons) {
  for (const int parked : {32'768, 327'680}) {
    comparisons.push_back(measure("unrelated_timer", parked, &WaveTimes::bystander_fired));
    comparisons.push_back(measure("first_to_last_timeout", parked, &WaveTimes::all_timed_out));
  }
}

}  // namespace gyre::bench
