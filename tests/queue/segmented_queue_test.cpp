#include "bench/queues/segmented_queue.hpp"

#include <latch>
#include <numeric>

#include <gtest/gtest.h>

#include "bench/queues/segmented_mailbox.hpp"
#include "tests/queue/probes.hpp"

namespace gyre::testing {
namespace {

using bench::SegmentedQueue;

template <std::size_t kBytes>
struct Padded : Numbered {
  std::array<char, kBytes - sizeof(Numbered)> padding{};
};

static_assert(SegmentedQueue<Numbered>::kBlockSlots == 31);
static_assert(SegmentedQueue<Padded<1024>>::kBlockSlots == 31);
static_assert(SegmentedQueue<Padded<2048>>::kBlockSlots == 15);
static_assert(SegmentedQueue<Padded<8192>>::kBlockSlots == 3);
static_assert(SegmentedQueue<Padded<40'000>>::kBlockSlots == 1);

TEST(SegmentedQueue, KeepsOrderWhereverABlockEnds) {
  SegmentedQueue<int> queue;
  const SegmentedQueue<int>::Sender sender{queue};
  EXPECT_EQ(queue.take(), std::nullopt);
  for (std::size_t count = 1; count < 100; ++count) {
    std::vector<int> sent(count);
    std::iota(sent.begin(), sent.end(), 0);
    for (const int item : sent) sender.send(item);
    EXPECT_EQ(queue.size(), count);

    std::vector taken{queue.take().value()};
    EXPECT_EQ(queue.drain(taken, count / 2), count / 2);
    queue.drain(taken);
    ASSERT_EQ(taken, sent);
    ASSERT_EQ(queue.take(), std::nullopt);
  }
}

TEST(SegmentedQueue, DestroysWhatWasNeverTaken) {
  int destroyed = 0;
  {
    SegmentedQueue<Tripwire> queue;
    const SegmentedQueue<Tripwire>::Sender sender{queue};
    for (int i = 0; i < 70; ++i) sender.send(Tripwire{[&] { ++destroyed; }});
    queue.take();
    EXPECT_EQ(destroyed, 1);
  }
  EXPECT_EQ(destroyed, 70);
}

TEST(SegmentedQueue, ParksOnlyWhenEmptyAndIsWokenOnce) {
  SegmentedQueue<int> queue;
  WakeProbe probe;
  const SegmentedQueue<int>::Sender sender{queue};
  ASSERT_TRUE(queue.park(probe.waker()));
  sender.send(1);
  EXPECT_FALSE(queue.park(probe.waker()));
  sender.send(2);
  EXPECT_EQ(probe.wakes, 1);
}

TEST(SegmentedQueue, OnlyTheLastSendersExitClosesAndWakes) {
  SegmentedQueue<int> queue;
  WakeProbe probe;
  std::optional<SegmentedQueue<int>::Sender> first{queue};
  auto second = first;
  ASSERT_TRUE(queue.park(probe.waker()));
  first.reset();
  EXPECT_FALSE(queue.closed());
  EXPECT_EQ(probe.wakes, 0);
  second.reset();
  EXPECT_TRUE(queue.closed());
  EXPECT_EQ(probe.wakes, 1);
  EXPECT_FALSE(queue.park(probe.waker()));
}

TEST(SegmentedMailbox, CountsBytesAndWakesNobodyAsItGoes) {
  WakeProbe probe;
  {
    bench::SegmentedMailbox<int, std::identity> mailbox{{}};
    Waker waker;
    mailbox.add(3);
    EXPECT_EQ(mailbox.add_without_waking(4, waker), 7U);
    std::vector items{100};
    mailbox.drain(items);
    EXPECT_EQ(items, (std::vector{100, 3, 4}));
    EXPECT_EQ(mailbox.bytes(), 0U);
    EXPECT_TRUE(mailbox.park(probe.waker()));
  }
  EXPECT_EQ(probe.wakes, 0);
}

// The producers race for the first block, for every link, and to be the last to leave.
template <class Item>
void race_producers(int each) {
  constexpr int kProducers = 4;
  SegmentedQueue<Item> queue;
  WakeProbe probe;
  std::latch start{kProducers};
  std::array<std::jthread, kProducers> producers;
  for (int id = 0; id < kProducers; ++id) {
    producers[id] = std::jthread{[&, id, sender = typename SegmentedQueue<Item>::Sender{queue}] {
      start.arrive_and_wait();
      for (int i = 0; i < each; ++i) sender.send(Item{{id, i}});
    }};
  }

  std::array<int, kProducers> next{};
  int parks = 0;
  for (bool last_look = false; !last_look;) {
    if (queue.park(probe.waker())) probe.await_wakes(++parks);
    last_look = queue.closed();
    std::vector<Item> items;
    queue.drain(items);
    for (const Item& item : items) ASSERT_EQ(item.sequence, next[item.producer]++);
  }
  EXPECT_EQ(next, (std::array{each, each, each, each}));
}

TEST(SegmentedQueue, EachProducersItemsArriveOnceAndInOrder) {
  race_producers<Padded<16>>(10'000);
  race_producers<Padded<8192>>(500);
  race_producers<Padded<40'000>>(100);
}

TEST(SegmentedQueue, FirstUseAndLastExitLoseNothing) {
  for (int round = 0; round < 100; ++round) race_producers<Padded<16>>(round % 3);
}

// No later send can make up for a lost wake-up: the producer waits for each item to be taken.
TEST(SegmentedQueue, SendThatMeetsTheConsumerParkingWakesIt) {
  constexpr int kRounds = 500;
  SegmentedQueue<int> queue;
  WakeProbe probe;
  std::atomic<int> taken = 0;
  const std::jthread producer{[&, sender = SegmentedQueue<int>::Sender{queue}] {
    for (int i = 0; i < kRounds; ++i) {
      sender.send(i);
      taken.wait(i);
    }
  }};
  for (int parks = 0; taken < kRounds;) {
    if (queue.park(probe.waker())) probe.await_wakes(++parks);
    if (const auto item = queue.take()) {
      EXPECT_EQ(*item, taken++);
      taken.notify_one();
    }
  }
}

}  // namespace
}  // namespace gyre::testing
