#include "queue/queue.hpp"

#include <deque>
#include <latch>
#include <numeric>
#include <random>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include "tests/queue/probes.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Length {
  std::size_t operator()(const std::string& text) const { return text.size(); }
};
using Strings = Queue<std::string, Length>;

void fill(Queue<int>& queue, int count) {
  for (int i = 0; i < count; ++i) queue.add(i);
}

std::vector<int> drain(Queue<int>& queue, std::size_t limit = Queue<int>::kAll) {
  std::vector<int> items;
  queue.drain(items, limit);
  return items;
}

TEST(Queue, OwnsNoStorageUntilTheFirstAddAndThenDoubles) {
  Queue<int> queue{{.initial_capacity = 3}};
  EXPECT_EQ(queue.add_many({}), 0U);
  EXPECT_EQ(queue.capacity(), 0U);
  fill(queue, 3);
  EXPECT_EQ(queue.capacity(), 3U);
  fill(queue, 1);
  EXPECT_EQ(queue.capacity(), 6U);
}

TEST(Queue, ClosedQueueRefusesAddsAndLeavesABatchWithItsOwner) {
  Strings queue;
  queue.close();
  std::vector<std::string> batch{"kept"};
  EXPECT_EQ(queue.add("a"), std::nullopt);
  EXPECT_EQ(queue.add_many({}), std::nullopt);
  EXPECT_EQ(queue.add_many(batch), std::nullopt);
  EXPECT_EQ(batch.front(), "kept");
}

TEST(Queue, EveryDrainRestartsTheShrinkDelay) {
  Queue<int> queue{{.initial_capacity = 2, .shrink_delay = 10s}};
  const Clock::time_point start{};
  fill(queue, 16);
  drain(queue, 8);
  EXPECT_EQ(queue.shrink_deadline(start), start + 10s);
  drain(queue);
  EXPECT_EQ(queue.shrink_deadline(start + 5s), start + 15s);

  queue.shrink_if_due(start + 15s - 1ns);
  EXPECT_EQ(queue.capacity(), 16U);
  queue.shrink_if_due(start + 15s);
  EXPECT_EQ(queue.capacity(), 2U);
  EXPECT_EQ(queue.shrink_deadline(start + 15s), std::nullopt);
}

TEST(Queue, BlockedConsumerShrinksWhileItWaits) {
  Queue<int> queue{{.initial_capacity = 2, .shrink_delay = 1ms}};
  fill(queue, 64);
  drain(queue);
  const std::jthread closer{[&] {
    while (queue.capacity() != 2) std::this_thread::yield();
    queue.close();
  }};
  EXPECT_EQ(queue.wait(), WaitResult::closed);
}

TEST(Queue, WaitTimesOutOnlyWhenEmptyAndOpen) {
  Queue<int> queue;
  const auto deadline = Clock::now() + 2ms;
  EXPECT_EQ(queue.wait_until(deadline), WaitResult::timed_out);
  EXPECT_GE(Clock::now(), deadline);

  Waker waker;
  queue.add_without_waking(1, waker);
  EXPECT_FALSE(waker) << "the wait that timed out left its flag behind";
  EXPECT_EQ(queue.wait_until(deadline), WaitResult::ready);
  queue.close();
  EXPECT_EQ(queue.wait_until(deadline), WaitResult::closed);
}

TEST(Queue, AddWithoutWakingHandsTheWakerToOneProducer) {
  Queue<int> queue;
  WakeProbe probe;
  ASSERT_TRUE(queue.park(probe.waker()));
  Waker first;
  Waker second;
  queue.add_without_waking(1, first);
  queue.add_without_waking(2, second);
  EXPECT_EQ(probe.wakes, 0);
  EXPECT_FALSE(second);
  first();
  EXPECT_EQ(probe.wakes, 1);
}

TEST(Queue, WakerMayUseTheQueue) {
  Queue<int> queue;
  WakeProbe probe;
  std::vector<int> seen;
  probe.action = [&] { queue.drain(seen, Queue<int>::kAll, probe.waker()); };
  ASSERT_TRUE(queue.park(probe.waker()));
  fill(queue, 3);
  queue.close();
  EXPECT_EQ(seen, (std::vector{0, 1, 2}));
  EXPECT_EQ(probe.wakes, 4);
}

TEST(Queue, SizeFunctionMayUseTheQueue) {
  Queue<int, std::function<std::size_t(int)>> queue{{}, [&](int) { return queue.size() + 10; }};
  std::array batch{1, 2};
  EXPECT_EQ(queue.add(0), 10U);
  EXPECT_EQ(queue.add_many(batch), 32U);
}

TEST(Queue, DestructorOfAnItemMayUseTheQueue) {
  Queue<Tripwire> queue;
  int refused = 0;
  const auto add_another = [&] { refused += queue.add({}) ? 0 : 1; };
  queue.add(Tripwire{add_another});
  queue.close();
  queue.add(Tripwire{add_another});
  EXPECT_EQ(refused, 2);
}

/// Does random things to a Queue and to a plain description of one, and compares them.
class QueueModel {
 public:
  explicit QueueModel(unsigned seed)
      : random_{seed},
        options_{.initial_capacity = 1 + below(5), .shrink_delay = below(2) * 5ns},
        queue_{options_} {}

  void step() {
    if (const std::size_t choice = below(1000); choice < 300) {
      add();
    } else if (choice < 400) {
      add_many();
    } else if (choice < 550) {
      take();
    } else if (choice < 750) {
      drain();
    } else if (choice < 850) {
      EXPECT_EQ(queue_.park(probe_.waker()), park());
    } else if (choice < 998) {
      tick();
    } else {
      close();
    }
    EXPECT_EQ(queue_.size(), items_.size());
    EXPECT_EQ(queue_.bytes(), bytes());
    EXPECT_EQ(queue_.capacity(), capacity_);
    EXPECT_EQ(queue_.closed(), closed_);
    EXPECT_EQ(queue_.shrink_deadline(now_), shrink_at_);
    EXPECT_EQ(probe_.wakes, wakes_);
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string fresh() { return std::to_string(++made_) + std::string(below(24), '.'); }

  std::size_t bytes() const {
    return std::transform_reduce(items_.begin(), items_.end(), std::size_t{0}, std::plus{},
                                 Length{});
  }

  void add() {
    const std::string item = fresh();
    EXPECT_EQ(queue_.add(item), insert({item}));
  }

  void add_many() {
    std::vector<std::string> batch(below(4) == 0 ? below(40) : below(4));
    for (std::string& item : batch) item = fresh();
    const auto expected = insert(batch);
    EXPECT_EQ(queue_.add_many(batch), expected);
  }

  void take() {
    const auto expected = remove(1);
    EXPECT_EQ(queue_.take(), expected.empty() ? std::nullopt : std::optional{expected.front()});
  }

  void drain() {
    const std::size_t limit = below(3) == 0 ? Strings::kAll : below(8);
    const bool then_park = below(2) == 0;
    std::vector<std::string> out{"already there"};
    auto expected = remove(limit);
    expected.insert(expected.begin(), out.front());
    if (then_park) park();
    EXPECT_EQ(queue_.drain(out, limit, then_park ? probe_.waker() : Waker{}), items_.size());
    EXPECT_EQ(out, expected);
  }

  void tick() {
    now_ += below(7) * 1ns;
    queue_.shrink_if_due(now_);
    if (shrink_at_ && *shrink_at_ <= now_) shrink();
  }

  void close() {
    if (below(2) == 0) {
      queue_.close();
    } else {
      EXPECT_EQ(queue_.close_remaining(), std::vector(items_.begin(), items_.end()));
    }
    closed_ = true;
    items_.clear();
    capacity_ = 0;
    shrink_at_.reset();
    wake();
  }

  std::optional<std::size_t> insert(const std::vector<std::string>& batch) {
    if (closed_) return std::nullopt;
    for (const std::string& item : batch) {
      if (items_.size() == capacity_)
        capacity_ = std::max(2 * capacity_, options_.initial_capacity);
      items_.push_back(item);
      wake();
    }
    return bytes();
  }

  std::vector<std::string> remove(std::size_t limit) {
    std::vector<std::string> removed;
    for (; !items_.empty() && removed.size() < limit; items_.pop_front()) {
      removed.push_back(items_.front());
    }
    if (removed.empty() || capacity_ == options_.initial_capacity) return removed;
    if (options_.shrink_delay > 0ns) {
      shrink_at_ = now_ + options_.shrink_delay;
    } else if (items_.empty()) {
      shrink();
    }
    return removed;
  }

  void shrink() {
    capacity_ = options_.initial_capacity;
    while (capacity_ < items_.size()) capacity_ *= 2;
    shrink_at_.reset();
  }

  bool park() { return parked_ = items_.empty() && !closed_; }
  void wake() { wakes_ += std::exchange(parked_, false) ? 1 : 0; }

  std::mt19937 random_;
  QueueOptions options_;
  Strings queue_;
  WakeProbe probe_;
  Clock::time_point now_;
  int made_ = 0;

  std::deque<std::string> items_;
  std::size_t capacity_ = 0;
  std::optional<Clock::time_point> shrink_at_;
  bool closed_ = false;
  bool parked_ = false;
  int wakes_ = 0;
};

TEST(Queue, BehavesAsItsModel) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    QueueModel model{seed};
    for (int step = 0; step < 400; ++step) {
      model.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
  }
}

enum class Parking { blocking, deadline, waker };

/// The races, once for each way in which a consumer can sleep.
class QueueRace : public ::testing::TestWithParam<Parking> {
 protected:
  // Returns once there is an item or the queue is closed.
  void sleep_on(Queue<Numbered>& queue) {
    switch (GetParam()) {
      case Parking::blocking:
        queue.wait();
        break;
      case Parking::deadline:
        while (queue.wait_until(Clock::now() + 20us) == WaitResult::timed_out) {
        }
        break;
      case Parking::waker:
        if (queue.park(probe_.waker())) probe_.await_wakes(++parks_);
        break;
    }
  }

  void TearDown() override { EXPECT_EQ(probe_.wakes, parks_); }

 private:
  WakeProbe probe_;
  int parks_ = 0;
};

TEST_P(QueueRace, EachProducersItemsArriveOnceAndInOrder) {
  constexpr int kProducers = 4;
  constexpr int kEach = 3000;
  Queue<Numbered> queue;
  std::array<std::jthread, kProducers> producers;
  for (int id = 0; id < kProducers; ++id) {
    producers[id] = std::jthread{[&queue, id] {
      for (int i = 0; i < kEach; i += 3) {
        std::array pair{Numbered{id, i + 1}, Numbered{id, i + 2}};
        queue.add({id, i});
        queue.add_many(pair);
      }
    }};
  }

  std::vector<Numbered> items;
  while (items.size() < kProducers * kEach) {
    sleep_on(queue);
    queue.drain(items, 7);
  }
  std::array<int, kProducers> next{};
  for (std::size_t i = 0; i < items.size(); ++i) {
    ASSERT_EQ(items[i].sequence, next[items[i].producer]++);
    if (items[i].sequence % 3 == 2) {
      ASSERT_EQ(items[i - 1].producer, items[i].producer) << "a batch was split";
    }
  }
  EXPECT_EQ(queue.bytes(), 0U);
}

// No later add can make up for a lost wake-up: the producer waits for each item to be taken.
TEST_P(QueueRace, AddThatMeetsTheConsumerFallingAsleepWakesIt) {
  constexpr int kRounds = 500;
  Queue<Numbered> queue;
  Queue<int> receipts;
  const std::jthread producer{[&] {
    for (int i = 0; i < kRounds; ++i) {
      queue.add({0, i});
      receipts.wait();
      receipts.take();
    }
  }};
  for (int i = 0; i < kRounds; ++i) {
    sleep_on(queue);
    EXPECT_EQ(queue.take().value().sequence, i);
    receipts.add(i);
  }
}

TEST_P(QueueRace, CloseThatMeetsTheConsumerFallingAsleepWakesIt) {
  for (int round = 0; round < 200; ++round) {
    Queue<Numbered> queue;
    std::latch start{2};
    const std::jthread closer{[&] {
      start.arrive_and_wait();
      queue.close();
    }};
    start.arrive_and_wait();
    sleep_on(queue);
    ASSERT_TRUE(queue.closed());
  }
}

TEST_P(QueueRace, ItemAcceptedBeforeACloseIsTakenOrHandedBack) {
  for (int round = 0; round < 50; ++round) {
    Queue<Numbered> queue;
    std::array<int, 3> accepted{};
    std::vector<Numbered> taken;
    std::vector<Numbered> remaining;
    {
      std::array<std::jthread, 3> producers;
      for (int id = 0; id < 3; ++id) {
        producers[id] = std::jthread{[&, id] {
          while (accepted[id] < 200 && queue.add({id, accepted[id]})) ++accepted[id];
          if (id == 0) remaining = queue.close_remaining();
        }};
      }
      while (!queue.closed()) {
        sleep_on(queue);
        queue.drain(taken, 5);
      }
    }
    taken.insert(taken.end(), remaining.begin(), remaining.end());
    std::array<int, 3> next{};
    for (const Numbered& item : taken) ASSERT_EQ(item.sequence, next[item.producer]++);
    ASSERT_EQ(next, accepted);
  }
}

INSTANTIATE_TEST_SUITE_P(EveryWayToPark, QueueRace,
                         ::testing::Values(Parking::blocking, Parking::deadline, Parking::waker));

}  // namespace
}  // namespace gyre::testing
