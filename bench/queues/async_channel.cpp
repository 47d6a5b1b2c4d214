// Channel<T> between tasks on an event loop, against Asio's concurrent_channel.

#include "queue/async_channel.hpp"

#include <atomic>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include <boost/asio/experimental/concurrent_channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "bench/queues/comparison.hpp"
#include "bench/queues/thread_group.hpp"
#include "bench/queues/traffic.hpp"

namespace gyre::bench {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;

class Ours {
 public:
  Ours(const Executor& executor, const Traffic& traffic)
      : executor_{executor}, channel_{traffic.make_channel()} {}

  template <class Then>
  void send(std::uint64_t value, Then then) {
    async_send(executor_, channel_.sender, value,
               [then](error_code, std::optional<std::uint64_t>) { then(); });
  }

  template <class Then>
  void receive(Then then) {
    async_receive(executor_, channel_.receiver,
                  [then](error_code, std::optional<std::uint64_t> value) { then(*value); });
  }

 private:
  Executor executor_;
  Channel<std::uint64_t> channel_;
};

/// With the concrete executor type, which spares it the cost of its default, type-erased one.
class Asio {
 public:
  Asio(const Executor& executor, const Traffic& traffic)
      : channel_{executor, traffic.capacity > 0 ? traffic.capacity
                                                : std::numeric_limits<std::size_t>::max()} {}

  template <class Then>
  void send(std::uint64_t value, Then then) {
    channel_.async_send(error_code{}, value, [then](error_code) { then(); });
  }

  template <class Then>
  void receive(Then then) {
    channel_.async_receive([then](error_code, std::uint64_t value) { then(value); });
  }

 private:
  asio::experimental::basic_concurrent_channel<Executor, asio::experimental::channel_traits<>,
                                               void(error_code, std::uint64_t)>
      channel_;
};

/// Producers and consumers as chains of completion handlers.
template <class Design>
struct Tasks {
  void produce(std::uint64_t left) {
    if (left > 0) channel.send(left, [this, left] { produce(left - 1); });
  }

  void consume(std::uint64_t left, std::uint64_t sum) {
    if (left == 0) {
      total += sum;
      return;
    }
    channel.receive([this, left, sum](std::uint64_t value) { consume(left - 1, sum + value); });
  }

  Design channel;
  std::atomic<std::uint64_t> total = 0;
};

template <class Design>
Contender between_tasks(const char* name, Traffic traffic, int threads) {
  return {name, [=](benchmark::State& state) {
            asio::io_context loop{threads};
            Tasks<Design> tasks{Design{loop.get_executor(), traffic}};
            ThreadGroup workers{threads, [&](int /*index*/) { loop.run(); }};
            for ([[maybe_unused]] auto _ : state) {
              for (int i = 0; i < traffic.consumers; ++i) {
                asio::post(loop, [&] { tasks.consume(traffic.per_consumer(), 0); });
              }
              for (int i = 0; i < traffic.producers; ++i) {
                asio::post(loop, [&] { tasks.produce(traffic.per_producer()); });
              }
              workers.run();
              loop.restart();
            }
            traffic.verify(state, tasks.total);
          }};
}

}  // namespace

void add_async_channel_comparisons(Comparisons& comparisons) {
  for (const int threads : {1, 4}) {
    for (const Traffic& traffic : kChannelTraffic) {
      comparisons.push_back({"Channel/async" + std::to_string(threads),
                             traffic.name(),
                             {between_tasks<Ours>("gyre", traffic, threads),
                              between_tasks<Asio>("asio", traffic, threads)},
                             kBatch});
    }
  }
}

}  // namespace gyre::bench
