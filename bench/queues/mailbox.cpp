// Queue<T> against SegmentedQueue<T> as the mailbox of an event loop.
//
// SegmentedQueue sends faster, but costs more to create. The server uses Queue<T>, because a loop
// gets one item of mail for many deliveries, so the mailbox takes too little of its CPU for a
// faster one to show. SegmentedQueue should replace it only for a repeatable gain of 5% in the
// running server. This builds that server:
//
//     git apply bench/queues/segmented_mailbox.patch && ./dev build

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <boost/asio/defer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "bench/queues/comparison.hpp"
#include "bench/queues/segmented_queue.hpp"
#include "bench/queues/thread_group.hpp"
#include "bench/queues/traffic.hpp"
#include "queue/queue.hpp"

namespace gyre::bench {
namespace {

namespace asio = boost::asio;

template <std::size_t kBytes>
struct Message {
  std::array<std::uint64_t, kBytes / sizeof(std::uint64_t)> words;
};
using Small = Message<8>;
using Large = Message<1024>;

/// With a shrink delay, as in a loop: storage outlasts a burst.
template <class T>
struct Locked {
  using Item = T;
  void send(T item) { queue.add(std::move(item)); }
  Queue<T> queue{{.shrink_delay = std::chrono::seconds{1}}};
};

template <class T>
struct Segmented {
  using Item = T;
  void send(T item) { sender.send(std::move(item)); }
  SegmentedQueue<T> queue;
  typename SegmentedQueue<T>::Sender sender{queue};
};

template <class Mailbox>
void round_trip(benchmark::State& state) {
  Mailbox mailbox;
  for ([[maybe_unused]] auto _ : state) {
    mailbox.send({1});
    benchmark::DoNotOptimize(mailbox.queue.take());
  }
}

template <class Mailbox, int kMessages>
void whole_life(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    Mailbox mailbox;
    benchmark::DoNotOptimize(&mailbox);
    for (int i = 0; i < kMessages; ++i) mailbox.send({1});
    for (int i = 0; i < kMessages; ++i) benchmark::DoNotOptimize(mailbox.queue.take());
  }
}

constexpr int kBurst = 1024;

template <class Mailbox>
void burst(benchmark::State& state) {
  Mailbox mailbox;
  std::vector<typename Mailbox::Item> items;
  for ([[maybe_unused]] auto _ : state) {
    for (int i = 0; i < kBurst; ++i) mailbox.send({1});
    mailbox.queue.drain(items);
    benchmark::DoNotOptimize(items.data());
    items.clear();
  }
}

/// Drains a mailbox on an event loop, a slice a turn, parking whenever it is empty.
template <class Mailbox>
class Consumer {
 public:
  Consumer(asio::io_context& loop, Mailbox& mailbox) : loop_{loop}, mailbox_{mailbox} {}

  /// Keeps the loop running until a batch has arrived.
  void expect_batch() {
    left_ = kBatch;
    work_.emplace(loop_.get_executor());
    wake();
  }

  std::uint64_t sum() const { return sum_; }

 private:
  static constexpr std::size_t kSlice = 256;

  void wake() {
    asio::post(loop_, [this] { turn(); });
  }

  void turn() {
    mailbox_.queue.drain(items_, kSlice);
    for (const auto& item : items_) sum_ += item.words[0];
    left_ -= items_.size();
    items_.clear();
    if (left_ == 0) return work_.reset();
    if (!mailbox_.queue.park(Waker::to<&Consumer::wake>(*this))) wake();
  }

  asio::io_context& loop_;
  Mailbox& mailbox_;
  std::optional<asio::executor_work_guard<asio::io_context::executor_type>> work_;
  std::vector<typename Mailbox::Item> items_;
  std::size_t left_ = 0;
  std::uint64_t sum_ = 0;
};

constexpr Traffic kEightToOne{.capacity = 0, .producers = 8, .consumers = 1};

template <class Mailbox>
void from_threads(benchmark::State& state) {
  asio::io_context loop{1};
  Mailbox mailbox;
  Consumer consumer{loop, mailbox};
  ThreadGroup workers{kEightToOne.producers + 1, [&](int index) {
                        if (index == kEightToOne.producers) {
                          loop.run();
                          return;
                        }
                        for (auto left = kEightToOne.per_producer(); left > 0; --left)
                          mailbox.send({left});
                      }};
  for ([[maybe_unused]] auto _ : state) {
    consumer.expect_batch();
    workers.run();
    loop.restart();
  }
  kEightToOne.verify(state, consumer.sum());
}

// A send never waits, so a task that did not step aside now and then would be a thread.
template <class Mailbox>
void produce(asio::io_context& loop, Mailbox& mailbox, std::uint64_t left) {
  constexpr int kSendsPerTurn = 64;
  asio::defer(loop, [&loop, &mailbox, left]() mutable {
    for (int i = 0; i < kSendsPerTurn && left > 0; ++i) mailbox.send({left--});
    if (left > 0) produce(loop, mailbox, left);
  });
}

template <class Mailbox>
void from_tasks(benchmark::State& state) {
  constexpr int kThreads = 4;
  asio::io_context loop{kThreads};
  Mailbox mailbox;
  Consumer consumer{loop, mailbox};
  ThreadGroup workers{kThreads, [&](int /*index*/) { loop.run(); }};
  for ([[maybe_unused]] auto _ : state) {
    consumer.expect_batch();
    for (int i = 0; i < kEightToOne.producers; ++i) {
      produce(loop, mailbox, kEightToOne.per_producer());
    }
    workers.run();
    loop.restart();
  }
  kEightToOne.verify(state, consumer.sum());
}

}  // namespace

void add_mailbox_comparisons(Comparisons& comparisons) {
  using Body = void (*)(benchmark::State&);
  const auto add = [&](const char* name, Body locked, Body segmented, double operations) {
    comparisons.push_back(
        {"Mailbox", name, {{"gyre", locked}, {"segmented", segmented}}, operations});
  };
  add("round_trip", round_trip<Locked<Small>>, round_trip<Segmented<Small>>, 1);
  add("creation", whole_life<Locked<Small>, 0>, whole_life<Segmented<Small>, 0>, 1);
  add("one_message_life", whole_life<Locked<Small>, 1>, whole_life<Segmented<Small>, 1>, 1);
  add("burst/1KiB", burst<Locked<Large>>, burst<Segmented<Large>>, kBurst);
  add("8_threads/small", from_threads<Locked<Small>>, from_threads<Segmented<Small>>, kBatch);
  add("8_tasks/small", from_tasks<Locked<Small>>, from_tasks<Segmented<Small>>, kBatch);
  add("8_tasks/1KiB", from_tasks<Locked<Large>>, from_tasks<Segmented<Large>>, kBatch);
}

}  // namespace gyre::bench
