// Channel<T> between threads, and on one thread, against TBB's and moodycamel's queues.

#include <blockingconcurrentqueue.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include <oneapi/tbb/concurrent_queue.h>

#include "bench/queues/comparison.hpp"
#include "bench/queues/thread_group.hpp"
#include "bench/queues/traffic.hpp"
#include "queue/channel.hpp"

namespace gyre::bench {
namespace {

class Ours {
 public:
  explicit Ours(const Traffic& traffic) : channel_{traffic.make_channel()} {}

  void send(std::uint64_t value) {
    benchmark::DoNotOptimize(channel_.sender.send(std::uint64_t{value}));
  }
  std::uint64_t receive() {
    std::optional<std::uint64_t> value;
    return channel_.receiver.receive(value) == ChannelStatus::ok ? *value : 0;
  }

 private:
  Channel<std::uint64_t> channel_;
};

class Tbb {
 public:
  explicit Tbb(const Traffic& traffic) {
    if (traffic.capacity > 0) queue_.set_capacity(static_cast<std::ptrdiff_t>(traffic.capacity));
  }

  void send(std::uint64_t value) { queue_.push(value); }
  std::uint64_t receive() {
    std::uint64_t value = 0;
    queue_.pop(value);
    return value;
  }

 private:
  tbb::concurrent_bounded_queue<std::uint64_t> queue_;
};

/// Has no send that blocks, and so no bounded mode.
class Moodycamel {
 public:
  explicit Moodycamel(const Traffic& /*traffic*/) {}

  void send(std::uint64_t value) { queue_.enqueue(value); }
  std::uint64_t receive() {
    std::uint64_t value = 0;
    queue_.wait_dequeue(value);
    return value;
  }

 private:
  moodycamel::BlockingConcurrentQueue<std::uint64_t> queue_;
};

template <class Design>
void between_threads(benchmark::State& state, const Traffic& traffic) {
  Design channel{traffic};
  std::atomic<std::uint64_t> total = 0;
  ThreadGroup workers{traffic.producers + traffic.consumers, [&](int index) {
                        if (index < traffic.producers) {
                          for (auto left = traffic.per_producer(); left > 0; --left)
                            channel.send(left);
                          return;
                        }
                        std::uint64_t sum = 0;
                        for (auto left = traffic.per_consumer(); left > 0; --left)
                          sum += channel.receive();
                        total += sum;
                      }};
  for ([[maybe_unused]] auto _ : state) workers.run();
  traffic.verify(state, total);
}

template <class Design>
void send_then_receive(benchmark::State& state, const Traffic& traffic) {
  Design channel{traffic};
  for ([[maybe_unused]] auto _ : state) {
    channel.send(1);
    benchmark::DoNotOptimize(channel.receive());
  }
}

struct WakeCounter {
  void wake() { ++count; }
  benchmark::IterationCount count = 0;
};

// Park, send, wake, receive. No rival can park without a thread or an executor.
void wake_parked_receiver(benchmark::State& state) {
  const auto [sender, receiver] = Channel<std::uint64_t>::bounded(64);
  WakeCounter wakes;
  Waiter waiter{Waker::to<&WakeCounter::wake>(wakes)};
  std::optional<std::uint64_t> value;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(receiver.receive_or_park(value, waiter));
    benchmark::DoNotOptimize(sender.try_send(1));
    benchmark::DoNotOptimize(receiver.receive_or_park(value, waiter));
  }
  if (wakes.count != state.iterations()) state.SkipWithError("a wake-up was lost");
}

using Body = void (*)(benchmark::State&, const Traffic&);

std::vector<Contender> field(const Traffic& traffic, Body ours, Body tbb, Body moodycamel) {
  const auto bind = [traffic](Body body) {
    return [traffic, body](benchmark::State& state) { body(state, traffic); };
  };
  std::vector<Contender> contenders{{"gyre", bind(ours)}, {"tbb", bind(tbb)}};
  if (traffic.capacity == 0) contenders.push_back({"moodycamel", bind(moodycamel)});
  return contenders;
}

}  // namespace

void add_blocking_channel_comparisons(Comparisons& comparisons) {
  for (const Traffic& traffic : {Traffic{64, 1, 1}, Traffic{0, 1, 1}}) {
    comparisons.push_back({"Channel/single", traffic.capacity > 0 ? "bounded" : "unbounded",
                           field(traffic, send_then_receive<Ours>, send_then_receive<Tbb>,
                                 send_then_receive<Moodycamel>)});
  }
  comparisons.push_back({"Channel/single", "wake", {{"gyre", wake_parked_receiver}}});

  for (const Traffic& traffic : kChannelTraffic) {
    comparisons.push_back(
        {"Channel/blocking", traffic.name(),
         field(traffic, between_threads<Ours>, between_threads<Tbb>, between_threads<Moodycamel>),
         kBatch});
  }
}

}  // namespace gyre::bench
