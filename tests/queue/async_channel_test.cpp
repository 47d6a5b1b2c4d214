#include "queue/async_channel.hpp"

#include <array>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <gtest/gtest.h>

namespace gyre::testing {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Value = std::unique_ptr<int>;

/// One operation, seen from outside. `outcome` is empty until it completes.
struct Operation {
  auto token() {
    return asio::bind_cancellation_slot(
        signal.slot(), [this](error_code error, std::optional<Value> value) {
          EXPECT_EQ(outcome, "") << "completed twice";
          outcome = !error                                    ? "ok"
                    : error == asio::error::operation_aborted ? "aborted"
                    : error == asio::error::broken_pipe       ? "closed"
                                                              : error.message();
          if (value) outcome += " " + std::to_string(**value);
          if (then) then();
        });
  }

  void cancel() { signal.emit(asio::cancellation_type::total); }

  asio::cancellation_signal signal;
  std::string outcome;
  std::function<void()> then;
};

class AsyncChannel : public ::testing::Test {
 protected:
  Operation& send(int value, asio::io_context* loop = nullptr) {
    Operation& operation = operations_.emplace_back();
    async_send(executor(loop), channel_.sender, std::make_unique<int>(value), operation.token());
    return operation;
  }

  Operation& receive(asio::io_context* loop = nullptr) {
    Operation& operation = operations_.emplace_back();
    async_receive(executor(loop), channel_.receiver, operation.token());
    return operation;
  }

  void put(int value) {
    EXPECT_EQ(channel_.sender.try_send(std::make_unique<int>(value)), ChannelStatus::ok);
  }

  int take() {
    std::optional<Value> value;
    return channel_.receiver.try_receive(value) == ChannelStatus::ok ? **value : -1;
  }

  // Runs what is ready, and returns the outcomes of all operations so far.
  std::string settle() {
    loop_.restart();
    loop_.poll();
    std::string outcomes;
    for (const Operation& operation : operations_) outcomes += "[" + operation.outcome + "]";
    return outcomes;
  }

  std::deque<Operation> operations_;
  asio::io_context loop_;
  Channel<Value> channel_ = Channel<Value>::bounded(1);

 private:
  asio::io_context::executor_type executor(asio::io_context* loop) {
    return (loop != nullptr ? *loop : loop_).get_executor();
  }
};

TEST_F(AsyncChannel, HandlerNeverRunsInsideTheCall) {
  asio::post(loop_, [&] {
    EXPECT_EQ(send(1).outcome, "");
    EXPECT_EQ(receive().outcome, "");
    channel_.sender.close();
    EXPECT_EQ(send(2).outcome, "");
    EXPECT_EQ(receive().outcome, "");
  });
  EXPECT_EQ(settle(), "[ok][ok 1][closed 2][closed]");
}

TEST_F(AsyncChannel, SendsWaitForRoomInOrder) {
  for (const int value : {1, 2, 3}) send(value);
  EXPECT_EQ(settle(), "[ok][][]");
  EXPECT_FALSE(loop_.stopped()) << "a waiting operation counts as work";
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(settle(), "[ok][ok][]");
  EXPECT_EQ(take(), 2);
  EXPECT_EQ(settle(), "[ok][ok][ok]");
  EXPECT_TRUE(loop_.stopped());
}

TEST_F(AsyncChannel, ReceiveThatComesTooLateWaitsAgainAtTheBack) {
  receive();
  receive();
  put(1);
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(settle(), "[][]");
  put(2);
  EXPECT_EQ(settle(), "[][ok 2]");
}

TEST_F(AsyncChannel, SendCancelledBeforeAWakeUpReturnsItsValue) {
  put(0);
  send(1).cancel();
  send(2);
  EXPECT_EQ(settle(), "[aborted 1][]");
  EXPECT_EQ(take(), 0);
  EXPECT_EQ(settle(), "[aborted 1][ok]");
}

TEST_F(AsyncChannel, SendCancelledAfterItsWakeUpPassesTheSlotOn) {
  put(0);
  Operation& first = send(1);
  send(2);
  EXPECT_EQ(take(), 0);
  first.cancel();
  EXPECT_EQ(settle(), "[aborted 1][ok]");
  EXPECT_EQ(take(), 2);
}

TEST_F(AsyncChannel, ReceiveCancelledAfterItsWakeUpPassesTheValueOn) {
  Operation& first = receive();
  receive();
  put(1);
  first.cancel();
  first.cancel();
  EXPECT_EQ(settle(), "[aborted][ok 1]");
}

TEST_F(AsyncChannel, CancellingWhatHasTakenEffectDoesNothing) {
  Operation& waited = receive();
  send(1).cancel();
  EXPECT_EQ(settle(), "[ok 1][ok]");
  waited.cancel();
  EXPECT_EQ(settle(), "[ok 1][ok]");
}

TEST_F(AsyncChannel, LastReceiverFailsWaitingSendsWithTheirValues) {
  for (const int value : {1, 2, 3}) send(value);
  channel_.receiver.close();
  EXPECT_EQ(settle(), "[ok][closed 2][closed 3]");
}

TEST_F(AsyncChannel, LastSenderFailsOnlyTheReceivesThatFindNoValue) {
  receive();
  receive();
  put(1);
  channel_.sender.close();
  EXPECT_EQ(settle(), "[ok 1][closed]");
}

TEST_F(AsyncChannel, WakeUpDroppedByAnExecutorThatShutsDownIsPassedOn) {
  {
    asio::io_context doomed;
    receive(&doomed);
    receive();
    put(1);
  }
  EXPECT_EQ(settle(), "[][ok 1]");
}

TEST_F(AsyncChannel, HandlerRunsOnItsAssociatedExecutor) {
  asio::io_context other;
  Operation& operation = operations_.emplace_back();
  async_receive(loop_.get_executor(), channel_.receiver,
                asio::bind_executor(other, operation.token()));
  put(1);
  EXPECT_EQ(settle(), "[]");
  other.run();
  EXPECT_EQ(operation.outcome, "ok 1");
}

TEST_F(AsyncChannel, HandlerThatThrowsLeavesTheOthersServed) {
  receive().then = [] { throw std::runtime_error{"handler"}; };
  receive();
  channel_.sender.close();
  EXPECT_THROW(settle(), std::runtime_error);
  EXPECT_EQ(settle(), "[closed][closed]");
}

constexpr int kPerProducer = 500;

asio::awaitable<void> produce(Sender<int> sender, int first) {
  const auto executor = co_await asio::this_coro::executor;
  for (int i = 0; i < kPerProducer; ++i) {
    co_await async_send(executor, sender, first + i, asio::use_awaitable);
  }
}

// Ends by the exception that reports the channel closed.
asio::awaitable<void> consume(Receiver<int> receiver, std::vector<int>* times_seen) {
  const auto executor = co_await asio::this_coro::executor;
  for (;;) {
    const std::optional value = co_await async_receive(executor, receiver, asio::use_awaitable);
    ++(*times_seen)[*value];
  }
}

TEST(AsyncChannelThreads, CoroutinesAndABlockedThreadShareAChannel) {
  asio::io_context loop;
  auto channel = Channel<int>::bounded(2);
  std::vector times_seen(4 * kPerProducer, 0);
  for (int id = 0; id < 4; ++id) {
    asio::co_spawn(loop, produce(channel.sender, id * kPerProducer), asio::detached);
    asio::co_spawn(loop, consume(channel.receiver, &times_seen), asio::detached);
  }
  channel.sender.close();
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) thread = std::jthread{[&] { loop.run(); }};
    for (std::optional<int> value; channel.receiver.receive(value) == ChannelStatus::ok;) {
      ++times_seen[*value];
    }
  }
  EXPECT_EQ(times_seen, std::vector(4 * kPerProducer, 1));
}

TEST_F(AsyncChannel, CancellationsThatRaceWithAnotherThreadsSendsLoseNoValue) {
  const std::jthread producer{[sender = std::move(channel_.sender)] {
    for (int i = 0; i < kPerProducer; ++i) {
      EXPECT_EQ(sender.send(std::make_unique<int>(i)), ChannelStatus::ok);
    }
  }};
  // Of each pair, the first is cancelled and the second depends on getting its wake-up.
  for (int next = 0; next < kPerProducer; operations_.clear()) {
    Operation& first = receive();
    receive();
    first.cancel();
    loop_.restart();
    loop_.run();
    for (const Operation& operation : operations_) {
      if (operation.outcome == "aborted" || operation.outcome == "closed") continue;
      EXPECT_EQ(operation.outcome, "ok " + std::to_string(next++));
    }
  }
}

}  // namespace
}  // namespace gyre::testing
