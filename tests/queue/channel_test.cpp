#include "queue/channel.hpp"

#include <array>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "tests/queue/probes.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using enum ChannelStatus;
using Clock = std::chrono::steady_clock;

struct Sleeper : WakeProbe {
  Waiter waiter{waker()};
};

template <class T>
std::optional<T> try_take(const Receiver<T>& receiver) {
  std::optional<T> value;
  const ChannelStatus status = receiver.try_receive(value);
  EXPECT_EQ(status == ok, value.has_value());
  return value;
}

template <class T>
ChannelStatus park(const Receiver<T>& receiver, Sleeper& sleeper) {
  std::optional<T> value;
  return receiver.receive_or_park(value, sleeper.waiter);
}

TEST(Channel, CapacityOfZeroIsRefused) {
  EXPECT_THROW(Channel<int>::bounded(0), std::invalid_argument);
}

TEST(Channel, FailedSendLeavesTheValueWithTheCaller) {
  auto [sender, receiver] = Channel<std::unique_ptr<int>>::bounded(1);
  ASSERT_EQ(sender.try_send(std::make_unique<int>(1)), ok);

  auto value = std::make_unique<int>(2);
  // NOLINTBEGIN(bugprone-use-after-move): that it is not moved from is the promise.
  EXPECT_EQ(sender.try_send(std::move(value)), would_block);
  EXPECT_EQ(sender.send_until(std::move(value), Clock::now() + 1ms), timed_out);
  receiver.close();
  EXPECT_EQ(sender.send(std::move(value)), closed);
  EXPECT_NE(value, nullptr);
  // NOLINTEND(bugprone-use-after-move)
}

TEST(Channel, UnboundedKeepsOrderThroughGrowingAndReleasingItsStorage) {
  const auto [sender, receiver] = Channel<int>::unbounded();
  for (const int count : {20'000, 3}) {
    for (int i = 0; i < count; ++i) ASSERT_EQ(sender.try_send(int{i}), ok);
    for (int i = 0; i < count; ++i) ASSERT_EQ(try_take(receiver), i);
  }
}

TEST(Channel, DeadlineMattersOnlyWhenThereIsCauseToWait) {
  const auto [sender, receiver] = Channel<int>::bounded(1);
  std::optional value{7};
  const auto deadline = Clock::now() + 2ms;
  EXPECT_EQ(receiver.receive_until(value, deadline), timed_out);
  EXPECT_GE(Clock::now(), deadline);
  EXPECT_EQ(value, std::nullopt);

  EXPECT_EQ(sender.send_until(1, deadline), ok);
  EXPECT_EQ(receiver.receive_until(value, deadline), ok);
  EXPECT_EQ(value, 1);
}

TEST(Channel, ReceiversGetWhatWasBufferedAfterTheLastSenderHasGone) {
  auto [sender, receiver] = Channel<int>::unbounded();
  auto copy = sender;
  sender.close();
  std::optional<int> value;
  EXPECT_EQ(sender.try_send(0), closed);
  EXPECT_EQ(receiver.try_receive(value), would_block);

  ASSERT_EQ(copy.try_send(1), ok);
  copy = {};
  EXPECT_EQ(try_take(receiver), 1);
  EXPECT_EQ(receiver.receive(value), closed);
}

TEST(Channel, LastReceiverWakesTheSendersBeforeItDestroysTheValues) {
  auto channel = Channel<Tripwire>::bounded(1);
  Sleeper sleeper;
  bool destroyed = false;
  Tripwire value{[&] {
    destroyed = true;
    EXPECT_EQ(sleeper.wakes, 1);
    EXPECT_EQ(channel.sender.try_send({}), closed);
  }};
  ASSERT_EQ(channel.sender.try_send(std::move(value)), ok);
  ASSERT_EQ(channel.sender.send_or_park({}, sleeper.waiter), would_block);
  channel.receiver.close();
  EXPECT_TRUE(destroyed);
}

TEST(Channel, ValueThatAReceiveOverwritesIsDestroyedOutsideTheLock) {
  const auto channel = Channel<Tripwire>::bounded(1);
  std::optional value{Tripwire{[&] { EXPECT_EQ(channel.sender.try_send({}), ok); }}};
  EXPECT_EQ(channel.receiver.try_receive(value), ok);
}

TEST(Channel, WakerMayReceiveAndParkAgain) {
  const auto channel = Channel<int>::bounded(1);
  Sleeper sleeper;
  std::vector<int> seen;
  sleeper.action = [&] {
    std::optional<int> value;
    while (channel.receiver.receive_or_park(value, sleeper.waiter) == ok) seen.push_back(*value);
  };
  sleeper.action();
  for (int i = 0; i < 3; ++i) ASSERT_EQ(channel.sender.try_send(int{i}), ok);
  EXPECT_EQ(seen, (std::vector{0, 1, 2}));
  EXPECT_TRUE(channel.receiver.cancel(sleeper.waiter));
}

TEST(Channel, WakerMayDropEveryHandle) {
  auto channel = Channel<int>::bounded(1);
  Sleeper sleeper;
  sleeper.action = [&] { channel = {}; };
  ASSERT_EQ(park(channel.receiver, sleeper), would_block);
  EXPECT_EQ(channel.sender.try_send(1), ok);
  EXPECT_EQ(channel.sender.try_send(2), closed);
}

TEST(Channel, WakerMayDestroyAnotherWaiterDuringADisconnection) {
  auto channel = Channel<int>::bounded(1);
  Sleeper first;
  auto second = std::make_unique<Sleeper>();
  Sleeper third;
  first.action = [&] {
    EXPECT_TRUE(channel.receiver.cancel(second->waiter));
    second.reset();
  };
  for (Sleeper* sleeper : {&first, second.get(), &third}) park(channel.receiver, *sleeper);
  channel.sender.close();
  EXPECT_EQ(third.wakes, 1);
}

TEST(Channel, OperationWhoseWakerThrowsHasTakenEffect) {
  const auto [sender, receiver] = Channel<int>::bounded(1);
  Sleeper sleeper;
  sleeper.action = [] { throw std::runtime_error{"waker"}; };
  ASSERT_EQ(park(receiver, sleeper), would_block);
  EXPECT_THROW(std::ignore = sender.try_send(1), std::runtime_error);

  ASSERT_EQ(sender.send_or_park(2, sleeper.waiter), would_block);
  std::optional<int> value;
  EXPECT_THROW(std::ignore = receiver.try_receive(value), std::runtime_error);
  EXPECT_EQ(value, 1);
}

/// A line of waiters at either side of a channel of capacity 1.
class ChannelLine : public ::testing::TestWithParam<detail::Side> {
 protected:
  ChannelLine() {
    if (sending()) take_turn();
    for (std::size_t i = 0; i < sleepers_.size(); ++i) {
      sleepers_[i].action = [this, i] { woken_ += std::to_string(i); };
    }
  }

  static bool sending() { return GetParam() == detail::Side::sending; }

  ChannelStatus attempt(int who) {
    return sending() ? channel_.sender.send_or_park(0, sleepers_[who].waiter)
                     : park(channel_.receiver, sleepers_[who]);
  }

  void line_up(std::initializer_list<int> waiters) {
    for (const int who : waiters) EXPECT_EQ(attempt(who), would_block);
  }

  bool cancel(int who) {
    Waiter& waiter = sleepers_[who].waiter;
    return sending() ? channel_.sender.cancel(waiter) : channel_.receiver.cancel(waiter);
  }

  // The other side provides a slot or a value, and somebody who never waited uses it up.
  void offer_turn() { move_one(!sending()); }
  void take_turn() { move_one(sending()); }

  void close_other_side() { sending() ? channel_.receiver.close() : channel_.sender.close(); }

  // Everybody who is still in line, in order.
  std::string rest_of_line() {
    woken_.clear();
    close_other_side();
    return woken_;
  }

  std::array<Sleeper, 5> sleepers_;
  std::string woken_;
  Channel<int> channel_ = Channel<int>::bounded(1);

 private:
  void move_one(bool in) {
    EXPECT_TRUE(in ? channel_.sender.try_send(0) == ok : try_take(channel_.receiver).has_value());
  }
};

TEST_P(ChannelLine, EachTurnWakesOneWaiterInOrderOfArrival) {
  line_up({0, 1, 2});
  offer_turn();
  EXPECT_EQ(woken_, "0");
  EXPECT_EQ(attempt(0), ok);
  offer_turn();
  EXPECT_EQ(woken_, "01");
  EXPECT_EQ(rest_of_line(), "2");
}

TEST_P(ChannelLine, WaiterThatComesTooLateGoesToTheBack) {
  line_up({0, 1, 2});
  offer_turn();
  take_turn();
  EXPECT_EQ(attempt(0), would_block);
  EXPECT_EQ(rest_of_line(), "120");
}

TEST_P(ChannelLine, HeadLeaves) {
  line_up({0, 1, 2});
  EXPECT_TRUE(cancel(0));
  EXPECT_EQ(rest_of_line(), "12");
}

TEST_P(ChannelLine, MiddleLeavesAndThenItsNeighbour) {
  line_up({0, 1, 2, 3});
  EXPECT_TRUE(cancel(1));
  EXPECT_TRUE(cancel(2));
  EXPECT_EQ(rest_of_line(), "03");
}

TEST_P(ChannelLine, TailLeavesAndAnotherJoins) {
  line_up({0, 1, 2});
  EXPECT_TRUE(cancel(2));
  line_up({3});
  EXPECT_EQ(rest_of_line(), "013");
}

TEST_P(ChannelLine, OnlyWaiterLeavesAndAnotherJoins) {
  line_up({0});
  EXPECT_TRUE(cancel(0));
  EXPECT_FALSE(cancel(0));
  line_up({1});
  EXPECT_EQ(rest_of_line(), "1");
}

TEST_P(ChannelLine, CancellingAfterAWakeUpPassesItOn) {
  line_up({0, 1, 2});
  offer_turn();
  EXPECT_FALSE(cancel(0));
  EXPECT_EQ(woken_, "01");
  EXPECT_EQ(attempt(1), ok);
  EXPECT_EQ(rest_of_line(), "2");
}

TEST_P(ChannelLine, CancellingAfterAWakeUpWakesNobodyIfTheTurnIsGone) {
  line_up({0, 1});
  offer_turn();
  take_turn();
  EXPECT_FALSE(cancel(0));
  EXPECT_EQ(woken_, "0");
  EXPECT_EQ(rest_of_line(), "1");
}

TEST_P(ChannelLine, DisconnectionWakesEverybodyAndThenThrowsTheFirstException) {
  sleepers_[1].action = [] { throw std::range_error{"first"}; };
  sleepers_[2].action = [] { throw std::logic_error{"second"}; };
  line_up({0, 1, 2, 3});
  EXPECT_THROW(close_other_side(), std::range_error);
  for (int who = 0; who < 4; ++who) {
    EXPECT_EQ(sleepers_[who].wakes, 1);
    EXPECT_EQ(attempt(who), closed);
  }
}

INSTANTIATE_TEST_SUITE_P(EitherSide, ChannelLine,
                         ::testing::Values(detail::Side::sending, detail::Side::receiving));

// Every second thread soon gives up and tries again, so timeouts meet wake-ups.
void race(Channel<Numbered> channel, int producers, int consumers) {
  constexpr int kEach = 600;
  const auto deadline = [](int id) {
    return id % 2 == 0 ? Clock::time_point::max() : Clock::now() + 10us;
  };
  std::vector<std::vector<Numbered>> received(consumers);
  std::deque<std::jthread> threads;
  for (int id = 0; id < producers; ++id) {
    threads.emplace_back([&, id, sender = channel.sender] {
      for (int i = 0; i < kEach;) i += sender.send_until({id, i}, deadline(id)) == ok ? 1 : 0;
    });
  }
  for (int id = 0; id < consumers; ++id) {
    threads.emplace_back([&, id, receiver = channel.receiver] {
      for (std::optional<Numbered> item; receiver.receive_until(item, deadline(id)) != closed;) {
        if (item) received[id].push_back(*item);
      }
    });
  }
  channel = {};
  threads.clear();

  std::vector times_seen(producers, std::vector(kEach, 0));
  for (const auto& items : received) {
    std::vector latest(producers, -1);
    for (const auto& [producer, sequence] : items) {
      ASSERT_LT(std::exchange(latest[producer], sequence), sequence);
      ++times_seen[producer][sequence];
    }
  }
  EXPECT_EQ(times_seen, std::vector(producers, std::vector(kEach, 1)));
}

TEST(ChannelThreads, EveryValueArrivesOnceAndInItsSendersOrder) {
  for (const auto& [producers, consumers] : {std::pair{1, 1}, {1, 4}, {4, 1}, {4, 4}}) {
    race(Channel<Numbered>::bounded(1), producers, consumers);
    race(Channel<Numbered>::bounded(16), producers, consumers);
    race(Channel<Numbered>::unbounded(), producers, consumers);
  }
}

TEST(ChannelThreads, DisconnectionReleasesThreadsAsTheyBlock) {
  for (int round = 0; round < 50; ++round) {
    auto full = Channel<int>::bounded(1);
    auto empty = Channel<int>::bounded(1);
    ASSERT_EQ(full.sender.try_send(0), ok);
    std::deque<std::jthread> threads;
    for (int i = 0; i < 2; ++i) {
      threads.emplace_back([&] { EXPECT_EQ(full.sender.send(1), closed); });
      threads.emplace_back([&] {
        std::optional<int> value;
        EXPECT_EQ(empty.receiver.receive(value), closed);
      });
    }
    full.receiver.close();
    empty.sender.close();
  }
}

}  // namespace
}  // namespace gyre::testing
