// How a subscriber without a position is told of the gaps that its node knows of.

#include <algorithm>
#include <deque>
#include <functional>

#include <gtest/gtest.h>

#include "server/hub/gap_notifier.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class PlainSubscriber : public ::testing::Test {
 protected:
  PlainSubscriber() {
    options_.force_recovery = false;
    options_.presence = false;
  }

  void start(std::size_t client_count = 1) {
    clients_.clear();
    node_.emplace(config_, 2);
    while (clients_.size() < client_count) add_client();
    node_->settle();
    for (TestClient& client : clients_) client.inbox.clear();
  }

  TestClient& add_client(bool positioned = false) {
    TestClient& client = clients_.emplace_back(*node_, clients_.size() % 2);
    client.send(proto::SubscribeRequest{.channel = "a", .positioned = positioned});
    return client;
  }

  /// Leaves a subscribe waiting for the broker's answer.
  void start_subscribing() {
    start(0);
    add_client();
    node_->loops.settle();
    while (node_->engine.run_call()) node_->loops.settle();
  }

  void gap(bool ongoing = false) {
    Wakeups wakeups;
    node_->hub.on_event({.kind = ChannelEvent::Kind::gap, .channel = "a", .ongoing = ongoing},
                        wakeups);
  }

  void publish(int copies = 1, std::string data = "1") {
    node_->engine.publish_elsewhere("a", std::move(data));
    node_->engine.deliver_event(copies);
  }

  std::string heard(std::size_t client = 0) {
    node_->settle();
    return clients_[client].take_summary();
  }

  std::ptrdiff_t told() {
    node_->settle();
    return std::ranges::count_if(clients_, [](const auto& one) { return !one.inbox.empty(); });
  }

  config::Config config_ = open_config();
  config::ChannelOptions& options_ = config_.channel.without_namespace;
  std::optional<TestNode> node_;
  std::deque<TestClient> clients_;
};

TEST_F(PlainSubscriber, IsToldOfAnOutageOnceWhenItIsOver) {
  start(2);
  publish();
  gap(true);
  publish(0);
  EXPECT_EQ(heard(), "pub(a)@1");
  gap();
  EXPECT_EQ(heard(), "unsubscribed(a)2500");
}

TEST_F(PlainSubscriber, IsNotToldAgainOfTheJumpThatFollowsAGap) {
  start(2 * GapNotifier::kBurst);  // Some are still waiting, so the channel stays open.
  publish();
  publish(0);
  gap();
  add_client();
  node_->settle();
  clients_.back().inbox.clear();
  publish();
  node_->pass(GapNotifier::kMaxDelay);

  EXPECT_EQ(clients_.back().take_summary(), "pub(a)@3");
}

TEST_F(PlainSubscriber, IsToldOfAJumpInOffsetsThatAPositionedNewcomerHasNotSuffered) {
  start();
  publish();
  publish(0);
  add_client(true);
  EXPECT_EQ(heard(1), "2:subscribed@2");
  publish();

  EXPECT_EQ(heard(0), "pub(a)@1 unsubscribed(a)2500");
  EXPECT_EQ(heard(1), "pub(a)@3");
}

TEST_F(PlainSubscriber, IsToldOfANewStreamOnlyIfItsStartIsMissing) {
  start();
  publish();
  node_->engine.forget_streams();
  publish();
  EXPECT_EQ(heard(), "pub(a)@1 pub(a)@1");

  node_->engine.forget_streams();
  publish(0);
  publish(0);
  publish();
  EXPECT_EQ(heard(), "unsubscribed(a)2500");
}

TEST_F(PlainSubscriber, IsToldOfAGapDuringItsSubscribe) {
  start_subscribing();
  gap();

  EXPECT_TRUE(heard().ends_with(" unsubscribed(a)2500"));
}

TEST_F(PlainSubscriber, IsToldOfWhatWasDroppedDuringItsSubscribe) {
  config_.client.queue_max_size = 8000;
  start_subscribing();
  for (int i = 0; i < 100; ++i) publish();

  EXPECT_TRUE(heard().ends_with(" unsubscribed(a)2500"));
}

TEST_F(PlainSubscriber, IsToldOfTheGapsInAMediumAfterTheLastOfThem) {
  options_.medium_queue = true;
  start();
  gap();
  publish();
  gap();

  EXPECT_EQ(heard(), "pub(a)@1 unsubscribed(a)2500");
}

TEST_F(PlainSubscriber, IsToldOfAMediumThatOverflows) {
  options_.medium_queue = true;
  options_.medium_queue_max_size = 1;
  start();
  publish();
  publish();

  EXPECT_EQ(heard(), "pub(a)@1 unsubscribed(a)2500");
}

TEST_F(PlainSubscriber, WaitsForTheEndOfAnOutageBehindAMediumToo) {
  options_.medium_queue = true;
  start();
  gap(true);
  EXPECT_EQ(heard(), "");
  gap();
  EXPECT_EQ(heard(), "unsubscribed(a)2500");
}

TEST_F(PlainSubscriber, IsNotToldInANamespaceThatAskedToSkip) {
  const config::ChannelOptions plain = options_;
  for (const auto& ask : std::vector<std::function<void()>>{
           [&] { options_.slow_consumer = config::SlowConsumer::latest; },
           [&] { options_.broadcast_delay = 1ms; },
           [&] {
             options_.batch_max_delay = 1ms;
             options_.batch_flush_latest = true;
           }}) {
    options_ = plain;
    ask();
    start();
    gap();
    publish();
    node_->pass(GapNotifier::kMaxDelay);
    EXPECT_EQ(heard(), "pub(a)@1");
  }
}

TEST_F(PlainSubscriber, ACrowdIsToldAtAPaceAndEachOfItOnce) {
  start(120);
  gap();
  EXPECT_EQ(told(), GapNotifier::kBurst);
  node_->pass(50 * GapNotifier::kSpacing);
  EXPECT_NEAR(static_cast<double>(told()), GapNotifier::kBurst + 50, 1);
  gap();
  node_->pass(51 * GapNotifier::kSpacing);

  for (TestClient& client : clients_) EXPECT_EQ(client.take_summary(), "unsubscribed(a)2500");
}

TEST_F(PlainSubscriber, ACrowdTooLargeForThePaceIsSpreadOverTheLongestDelay) {
  constexpr int kChannels = 100;
  constexpr int kClients = 70;
  static_assert(kChannels * kClients * GapNotifier::kSpacing > GapNotifier::kMaxDelay);
  start(0);
  for (int i = 0; i < kClients; ++i) {
    TestClient& client = clients_.emplace_back(*node_, i % 2);
    for (int n = 0; n < kChannels; ++n) client.send(proto::SubscribeRequest{std::to_string(n)});
  }
  node_->settle();
  const auto remaining = [&] { return static_cast<double>(node_->hub.totals().subscriptions); };
  ASSERT_EQ(remaining(), kChannels * kClients);

  for (int n = 0; n < kChannels; ++n) node_->hub.announce_gap(std::to_string(n));
  node_->settle();
  node_->pass(GapNotifier::kMaxDelay / 2);
  EXPECT_NEAR(remaining(), kChannels * kClients / 2.0, 100);
  node_->pass(GapNotifier::kMaxDelay / 2 + 1ms);
  EXPECT_EQ(remaining(), 0);
}

TEST_F(PlainSubscriber, OneThatLeavesBeforeItsTurnLeavesNothingBehind) {
  start(2 * GapNotifier::kBurst);
  gap();
  node_->settle();
  clients_.clear();
  node_->settle();

  EXPECT_EQ(node_->leftovers(), "");
}

}  // namespace
}  // namespace gyre::testing
