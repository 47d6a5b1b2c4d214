// How a positioned subscriber learns of a loss that no later publication reveals.

#include <deque>

#include <gtest/gtest.h>

#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class PositionCheck : public ::testing::Test {
 protected:
  void start(std::size_t client_count) {
    node_.emplace(config_, 2);
    while (clients_.size() < client_count) {
      clients_.emplace_back(*node_, clients_.size() % 2).send(proto::SubscribeRequest{"a"});
    }
    node_->settle();
    expect_each("2:subscribed@0");
    node_->engine.history_reads = 0;
  }

  void lose_a_publication() {
    node_->engine.publish_elsewhere("a", "1");
    node_->engine.deliver_event(0);
  }

  void expect_each(const std::string& summary) {
    for (TestClient& client : clients_) EXPECT_EQ(client.take_summary(), summary);
  }

  config::Config config_ = open_config();
  std::optional<TestNode> node_;
  std::deque<TestClient> clients_;
};

struct SharedPositionCheck : PositionCheck {
  SharedPositionCheck() { config_.channel.without_namespace.shared_position_sync = true; }
};

TEST_F(PositionCheck, FindsTheLossOnTheFirstTickAfterItsDelay) {
  start(3);
  lose_a_publication();

  node_->pass(40s);
  expect_each("");
  node_->pass(28s);
  expect_each("unsubscribed(a)2500");
}

TEST_F(PositionCheck, ATopThatIsStillOnItsWayHasASecondToArrive) {
  start(1);
  const auto hold_back_a_publication = [this](Duration after_the_read) {
    DistantEngine& engine = node_->engine;
    engine.history_reads = 0;
    engine.publish_elsewhere("a", "1");
    const auto answer_calls = [&] {
      while (engine.run_call() || engine.run_answer()) node_->loops.settle();
    };
    while (engine.history_reads == 0) node_->loops.pass(100ms, answer_calls);
    node_->loops.pass(after_the_read, answer_calls);
    node_->pass(2s);
  };

  hold_back_a_publication(800ms);
  expect_each("pub(a)@1");
  hold_back_a_publication(1100ms);
  expect_each("unsubscribed(a)2500");
}

TEST_F(PositionCheck, AFailedReadIsTriedAgainOnTheNextTick) {
  start(1);
  lose_a_publication();

  node_->engine.failing = true;
  node_->pass(100s);
  expect_each("");
  node_->engine.failing = false;
  node_->pass(28s);
  expect_each("unsubscribed(a)2500");
}

TEST_F(PositionCheck, EachSubscriberReadsForItself) {
  start(20);
  node_->pass(67s);

  EXPECT_EQ(node_->engine.history_reads, 20);
  expect_each("");
}

TEST_F(SharedPositionCheck, ItIsOneReadForAll) {
  start(20);
  node_->pass(67s);

  EXPECT_EQ(node_->engine.history_reads, 1);
  expect_each("");
}

TEST_F(SharedPositionCheck, ALossIsConfirmedAndThenToldToAll) {
  start(20);
  lose_a_publication();
  node_->pass(69s);

  EXPECT_EQ(node_->engine.history_reads, 2);
  expect_each("unsubscribed(a)2500");
}

TEST_F(SharedPositionCheck, ThoseWhoCameAfterALossDoNotHideIt) {
  start(1);
  lose_a_publication();
  std::deque<TestClient> newcomers;
  for (int i = 0; i < 200; ++i) {
    newcomers.emplace_back(*node_, 0).send(proto::SubscribeRequest{"a"});
  }
  node_->settle();
  node_->pass(70s);

  expect_each("unsubscribed(a)2500");
}

TEST_F(SharedPositionCheck, PublicationsOutsideHistoryDoNotHideALoss) {
  start(1);
  lose_a_publication();
  for (int i = 0; i < 7; ++i) {
    node_->engine.publish("a", {.data = "1"}, {}, [](const auto&) {});
    node_->settle();
    node_->pass(10s);
  }

  EXPECT_TRUE(clients_[0].take_summary().find("unsubscribed(a)2500") != std::string::npos);
}

TEST_F(PositionCheck, APublicationThatLagsTooFarCountsAsLost) {
  config_.client.channel_position_max_time_lag = 2s;
  start(1);

  for (const auto lag : {2000ms, 2001ms}) {
    node_->engine.publish_elsewhere("a", "1");
    node_->loops.clock.advance(lag);
    node_->settle();
  }

  expect_each("pub(a)@1 unsubscribed(a)2500");
}

}  // namespace
}  // namespace gyre::testing
