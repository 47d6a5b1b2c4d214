#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/nats/client.hpp"
#include "server/engine/nats/connection.hpp"
#include "server/engine/nats/nats_engine.hpp"
#include "server/runtime/loop_threads.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/server_process.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using nats::NatsConnection;
using Heard = std::vector<std::string>;

/// Advances only when told to. It is far in the future, so no loop wakes for a deadline by itself.
struct HeldClock final : Clock {
  TimePoint now() const override { return time; }
  std::int64_t unix_millis() const override { return 0; }

  std::atomic<TimePoint> time = TimePoint::clock::now() + 24h;
};

class NatsOverload : public ::testing::Test, BrokerListener, ControlListener, ParcelReceiver {
 public:
  NatsOverload() {
    server_.start("nats-server", {"--addr", "127.0.0.1", "--port", server_.port().text()});
    broker().start(*this);
    engine_->parts().control->start(*this);
    threads_.start();
    outcome_of<Done>([&](const auto& done) { engine_->open(done); });
    outcome_of<Done>([&](const auto& done) { broker().subscribe("news", done); });
  }

  void receive(std::span<const SharedParcel> /*parcels*/) override {}

  ~NatsOverload() override {
    release_ = {};
    threads_.stop();
  }

 protected:
  Broker& broker() { return *engine_->parts().broker; }
  Loop& engine_loop() { return threads_.loops()[1]; }
  Loop& other_loop() { return threads_.loops()[0]; }

  void publish(std::string data) {
    broker().publish("news", {.data = std::move(data)}, {}, ignore_result);
  }

  /// Waits until `loop` has run what was posted to it before.
  static void settle(Loop& loop) {
    outcome_of<Done>([&](const auto& done) { loop.post([done] { done(Done{}); }); });
  }

  /// Blocks the loop until release().
  void stall(Loop& loop) {
    outcome_of<Done>([&](const auto& done) {
      loop.post([done, released = release_.get_future().share()] {
        done(Done{});
        released.wait();
      });
    });
  }

  void release() { release_.set_value(); }

  /// Leaves the engine waiting for room, which it notices after its next read.
  void fill_a_mailbox() {
    settle(engine_loop());  // Its next read has begun.
    stall(other_loop());
    {
      Wakeups wakeups;
      other_loop().send(std::make_shared<Parcel>(Parcel{Loop::kHighWatermark + 1}), *this, wakeups);
    }
    publish("first");
    ASSERT_EQ(heard_.take(1), Heard{"first"});
  }

  void make_room() {
    release();
    wait_until("room", [&] { return other_loop().can_publish(); });
    settle(engine_loop());
  }

  void advance_time(Duration time) {
    settle(engine_loop());
    clock_.time = clock_.now() + time;
    // The first may end a turn that had read the clock already.
    settle(engine_loop());
    settle(engine_loop());
  }

  Inbox<std::string> heard_;
  ServerProcess server_;
  const config::Nats config_{
      .url = "127.0.0.1:" + server_.port().text(), .dial_timeout = 1h, .write_timeout = 1h};
  HeldClock clock_;
  LoopThreads threads_{clock_, 2};
  const std::unique_ptr<RemoteEngine> engine_ = make_nats_engine(config_, threads_.loops(), "node");

 private:
  void on_event(ChannelEvent event, Wakeups& /*wakeups*/) override {
    const char* const gap = event.ongoing ? "(ongoing gap)" : "(gap)";
    heard_.put(event.pattern + (event.publication ? *event.publication->data : gap));
  }
  void on_control(std::string_view message) override { heard_.put(std::string{message}); }
  void on_control_gap() override { heard_.put("(control gap)"); }

  std::promise<void> release_;
};

TEST_F(NatsOverload, AShortLackOfRoomLosesNothing) {
  fill_a_mailbox();
  publish("second");
  advance_time(NatsConnection::kMaxPause - 10ms);
  EXPECT_EQ(heard_.take(0), Heard{});

  make_room();
  EXPECT_EQ(heard_.take(1), Heard{"second"});
}

TEST_F(NatsOverload, ALongLackOfRoomIsOneOutageAndControlMessagesStillArrive) {
  fill_a_mailbox();
  publish("lost");
  publish("lost too");
  engine_->parts().control->send({}, "order", ignore_result);
  advance_time(NatsConnection::kMaxPause + 10ms);
  EXPECT_EQ(heard_.take(2), (Heard{"(ongoing gap)", "order"}));
  EXPECT_FALSE(engine_->unhealthy_reason());

  make_room();
  publish("after");
  EXPECT_EQ(heard_.take(2), (Heard{"(gap)", "after"}));
}

TEST_F(NatsOverload, APatternIsToldOfALongLackOfRoom) {
  outcome_of<Done>([&](const auto& done) { broker().subscribe_pattern("a.*", done); });
  fill_a_mailbox();
  broker().publish("a.1", {.data = "lost"}, {}, ignore_result);
  advance_time(NatsConnection::kMaxPause + 10ms);
  EXPECT_EQ(heard_.take(1), Heard{"a.*(ongoing gap)"});

  make_room();
  EXPECT_EQ(heard_.take(1), Heard{"a.*(gap)"});
}

TEST_F(NatsOverload, AnUnansweredCallIsAGapWhenTheOutageStartsAndWhenItEnds) {
  fill_a_mailbox();
  publish("unanswered");
  advance_time(NatsConnection::kAnswerTimeout + 10ms);
  EXPECT_EQ(heard_.take(1), Heard{"(ongoing gap)"});
  EXPECT_TRUE(engine_->unhealthy_reason());
  EXPECT_FALSE(
      result_of<Done>([&](const auto& done) { engine_->parts().control->send({}, "", done); }));

  make_room();
  advance_time(nats::NatsClient::kRedialDelay + 10ms);
  EXPECT_EQ(heard_.take(2), (Heard{"(gap)", "(control gap)"}));
  EXPECT_FALSE(engine_->unhealthy_reason());
}

TEST_F(NatsOverload, OnlyAWindowOfSmallCallsIsSentAndAllFailWithTheConnection) {
  constexpr std::size_t kWindow = nats::NatsClient::kWindowBytes / nats::NatsClient::kBytesPerCall;
  const auto errors = std::make_shared<Inbox<std::string>>();
  const auto collect = [errors](const auto& result) {
    errors->put(result ? "" : result.error().message);
  };

  fill_a_mailbox();
  for (std::size_t i = 0; i < kWindow; ++i) {
    broker().publish("unheard", {.data = "1"}, {}, collect);
    broker().subscribe("news", collect);
  }
  advance_time(NatsConnection::kAnswerTimeout + 10ms);

  std::size_t sent = 0;
  for (const std::string& error : errors->take(2 * kWindow)) {
    ASSERT_NE(error, "");
    if (error.starts_with("NATS did not confirm")) ++sent;
  }
  EXPECT_GT(sent, kWindow / 2);
  EXPECT_LE(sent, kWindow);
}

TEST_F(NatsOverload, CallsPastTheBoundFailAndTheRestGoThrough) {
  const std::string data(std::size_t{512} << 10, 'x');
  const auto results = std::make_shared<Inbox<bool>>();
  const auto send = [&] {
    broker().publish("unheard", {.data = data}, {},
                     [results](const auto& result) { results->put(result.has_value()); });
  };

  stall(engine_loop());
  for (int i = 0; i < 130; ++i) send();
  EXPECT_EQ(results->take(0), std::vector(2, false));
  release();
  EXPECT_EQ(results->take(128), std::vector(128, true));
  send();
  EXPECT_EQ(results->take(1), std::vector{true});
}

}  // namespace
}  // namespace gyre::testing
