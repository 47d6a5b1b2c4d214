// What happens when something else gets in between a command and the engine's answer.

#include <utility>

#include <gtest/gtest.h>

#include "server/auth/jwt.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using proto::SubscribeRequest;

struct OneClient : ::testing::Test {
  explicit OneClient(config::Config config = open_config()) : node{std::move(config)} {}

  Future<bool> order_subscribe(SubscriptionGrant grant = {}) {
    return node.clients.subscribe(node.loops[0], {}, {.channel = "a", .grant = std::move(grant)});
  }

  // Takes the engine's calls one at a time, until the client hears something.
  void expect_uncounted_until_told() {
    node.loops.settle();
    ASSERT_TRUE(client.inbox.empty());
    for (int steps = 0; steps < 10 && client.inbox.empty(); ++steps) {
      EXPECT_EQ(node.listed_channels(), 0) << "after " << steps << " steps";
      EXPECT_EQ(node.hub.totals().subscriptions, 0) << "after " << steps << " steps";
      node.round_trip();
    }
    EXPECT_EQ(node.listed_channels(), 1);
    EXPECT_EQ(node.hub.totals().subscriptions, 1);
  }

  TestNode node;
  TestClient client{node};
};

// The client has sent a subscribe to "a", and other commands may overlap it.
struct Overlapping : OneClient {
  static config::Config make_config() {
    config::Config config = open_config();
    config.client.concurrency = 4;
    return config;
  }

  Overlapping() : OneClient{make_config()} { client.send(SubscribeRequest{"a"}); }
};

// The client is subscribed to "a", with a position if `kRecovers`.
template <bool kRecovers>
struct Subscribed : OneClient {
  static config::Config make_config() {
    config::Config config = open_config();
    config.channel.without_namespace.force_recovery = kRecovers;
    return config;
  }

  Subscribed() : OneClient{make_config()} {
    client.send(SubscribeRequest{"a"});
    node.settle();
  }
};
using Positioned = Subscribed<true>;
using Unpositioned = Subscribed<false>;

TEST(Refresh, GrantsThatItWithdrawsDoNotAdmitASubscribeThatWasUnderWay) {
  config::Config config = open_config();
  config.client.insecure = false;
  config.client.concurrency = 4;
  config.client.token.hmac_secret_key = "secret";
  TestNode node{config};
  const std::string granting =
      sign_token(R"({"sub":"u","caps":[{"channels":["$a"],"allow":["sub"]}]})", "secret");
  TestClient client{node, 0, Dialect::json, {.token = granting}};

  client.send(SubscribeRequest{"$a"});
  node.loops.settle();
  client.send(proto::RefreshRequest{sign_token(R"({"sub":"u"})", "secret")});
  node.loops.settle();
  EXPECT_EQ(client.take_summary(), "3:ok");
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:103");
  EXPECT_EQ(node.listed_channels(), 0);
}

TEST_F(OneClient, ASubscribeIsCountedOnlyOnceItIsComplete) {
  client.send(SubscribeRequest{"a"});

  expect_uncounted_until_told();
}

TEST_F(OneClient, WhatIsPublishedDuringASubscribeComesOnceAndAfterTheReply) {
  client.send(SubscribeRequest{"a"});
  node.round_trip(2);

  node.engine.publish_elsewhere("a", "1");  // In the read, and held back too.
  node.engine.run_call();
  node.engine.publish_elsewhere("a", "2");  // Only held back.
  while (node.engine.deliver_event()) node.loops.settle();
  EXPECT_EQ(client.take_summary(), "");

  node.settle();
  EXPECT_EQ(client.take_summary(), "2:subscribed@1 pub(a)@2");
}

TEST(Subscribe, WhatOverflowsTheHoldIsToldAsAGap) {
  config::Config config = open_config();
  config.client.queue_max_size = 2000;
  TestNode node{config};
  TestClient client{node};
  client.send(SubscribeRequest{"a"});
  node.round_trip(2);
  node.engine.run_call();

  for (int i = 0; i < 20; ++i) node.engine.publish_elsewhere("a", "1");
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:subscribed@0 unsubscribed(a)2500");
}

TEST_F(Overlapping, OfTwoSubscribesToOneChannelOneSucceeds) {
  client.send(SubscribeRequest{"a"});
  node.settle();
  node.engine.publish_elsewhere("a", "1");
  node.settle();

  EXPECT_EQ(client.take_summary(), "3:105 2:subscribed@0 pub(a)@1");
}

TEST_F(OneClient, AHundredSubscribesTakeAsManyRoundTripsAsOne) {
  for (int i = 0; i < 100; ++i) client.send(SubscribeRequest{std::to_string(i)});

  for (int trips = 0; trips < 3; ++trips) node.round_trip_of_all();

  EXPECT_EQ(node.hub.totals().subscriptions, 100);
}

TEST(Subscribe, ASlowClientRecoversManyChannelsWithoutOverflowingItsQueue) {
  constexpr int kChannels = 40;
  config::Config config = open_config();
  config.client.queue_max_size = 8000;
  TestNode node{config};
  TestClient client{node};
  node.settle();
  client.set_window(0);
  for (int i = 0; i < kChannels; ++i) {
    const std::string channel = std::to_string(i);
    const auto top = node.engine.publish_elsewhere(channel, payload_of(1000));
    client.send(SubscribeRequest{.channel = channel, .recover = true, .epoch = top.epoch});
  }

  for (int step = 0; step < 200; ++step) {
    node.settle();
    client.set_window(500);
  }

  EXPECT_EQ(client.close_code, std::nullopt);
  std::size_t publications = 0;
  for (const proto::Reply& reply : client.inbox) {
    const auto* result = std::get_if<proto::SubscribeResult>(&reply.body);
    EXPECT_TRUE(result == nullptr || result->recovered);
    publications += result != nullptr ? result->publications.size() : 1;  // Or it is a push.
  }
  EXPECT_EQ(publications, kChannels);
  EXPECT_LE(node.engine.history_reads, 2 * kChannels);
}

TEST_F(Positioned, AClientThatIsStillReadingALargeMessageIsGivenTime) {
  client.set_window(0);
  node.engine.publish_elsewhere("a", payload_of(200'000));

  // 100 s in all, which is several pings.
  for (int step = 0; step < 210; ++step) {
    node.pass(500ms);
    client.set_window(1000);
  }

  EXPECT_EQ(client.close_code, std::nullopt);
  EXPECT_EQ(client.take_summary(), "2:subscribed@0 pub(a)@1");
}

TEST(Subscribe, AHangUpAtAnyStepLeavesNothing) {
  for (int steps = 0; steps <= 3; ++steps) {
    TestNode node{open_config(), 2};
    {
      TestClient client{node};
      client.send(SubscribeRequest{"a"});
      node.round_trip(steps);
    }
    EXPECT_EQ(node.leftovers(), "") << "after " << steps << " steps";
  }
}

TEST(Subscribe, AnEngineFailureAtAnyStepClosesWith3004AndLeavesNothing) {
  for (int steps = 0; steps < 3; ++steps) {
    TestNode node;
    TestClient client{node};
    client.send(SubscribeRequest{"a"});
    for (int i = 0; i < steps; ++i) node.round_trip();
    node.engine.failing = true;
    node.settle();

    EXPECT_EQ(client.close_code, 3004);
    EXPECT_EQ(node.leftovers(), "") << "after " << steps << " steps";
  }
}

TEST(Subscribe, TheLastLeavingDoesNotUndoTheNextArriving) {
  for (const std::size_t first_loop : {0, 1}) {
    TestNode node{open_config(), 2};
    auto first = std::make_unique<TestClient>(node, first_loop);
    TestClient second{node, 1 - first_loop};
    first->send(SubscribeRequest{"a"});
    node.settle();

    first.reset();
    second.send(SubscribeRequest{"a"});
    node.loops[1 - first_loop].turn();
    node.settle();
    node.engine.publish_elsewhere("a", "1");
    node.settle();

    EXPECT_EQ(second.take_summary(), "2:subscribed@0 pub(a)@1");
  }
}

TEST_F(Overlapping, AnUnsubscribeWaitsForASubscribeInFlightAndEndsUnsubscribed) {
  client.send(proto::UnsubscribeRequest{"a"});
  node.settle();
  node.engine.publish_elsewhere("a", "1");
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:subscribed@0 3:ok");
  EXPECT_EQ(node.hub.totals().subscriptions, 0);
}

TEST_F(Overlapping, AnUnsubscribeWaitsFiveSecondsAtMost) {
  client.send(proto::UnsubscribeRequest{"a"});

  node.loops.pass(4999ms);
  EXPECT_EQ(client.close_code, std::nullopt);
  node.loops.pass(1ms);
  EXPECT_EQ(client.close_code, 3004);
  EXPECT_EQ(node.leftovers(), "");
}

TEST_F(OneClient, AnEngineFailureIsATemporaryError) {
  node.engine.failing = true;
  client.send(proto::PublishRequest{"a", "1"});
  client.send(proto::HistoryRequest{"a"});
  client.send(proto::PresenceRequest{"a"});
  client.send(proto::PresenceStatsRequest{"a"});
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:100 3:100 4:100 5:100");
  EXPECT_EQ(client.close_code, std::nullopt);
}

TEST(Commands, AHangUpAtAnyStepOfAnyLeavesNothing) {
  for (const TestClient::Request& request : std::initializer_list<TestClient::Request>{
           proto::PublishRequest{"a", "1"}, proto::HistoryRequest{"a"}, proto::PresenceRequest{"a"},
           proto::PresenceStatsRequest{"a"}, proto::UnsubscribeRequest{"a"}}) {
    // Queued, sent, run, published, answered.
    for (int steps = 0; steps <= 4; ++steps) {
      TestNode node{open_config(), 2};
      {
        TestClient client{node};
        client.send(SubscribeRequest{"a"});
        node.settle();
        client.send(request);
        if (steps > 0) node.loops.settle();
        if (steps > 1) node.engine.run_call();
        if (steps > 2) node.engine.deliver_event();
        if (steps > 3) node.engine.run_answer();
      }
      EXPECT_EQ(node.leftovers(), "") << "request " << request.index() << ", " << steps << " steps";
    }
  }
}

TEST_F(OneClient, AServerSubscribeIsCountedOnlyOnceItIsComplete) {
  node.settle();
  const auto ordered = order_subscribe();

  expect_uncounted_until_told();
}

TEST_F(Positioned, ReplacingASubscriptionKeepsItCountedOnce) {
  const auto ordered = order_subscribe();
  for (int steps = 0; steps < 4; ++steps) {
    node.loops.settle();
    EXPECT_EQ(node.hub.totals().subscriptions, 1) << "after " << steps << " steps";
    node.round_trip();
  }
  EXPECT_EQ(client.take_summary(), "2:subscribed@0 push(a)");
}

TEST_F(Unpositioned, ReplacingASubscriptionLosesNothingOnItsWay) {
  const auto ordered = order_subscribe();
  node.engine.publish_elsewhere("a", "1");
  node.engine.deliver_event();  // In the mailbox, behind the order.
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:subscribed@0 push(a) pub(a)@1");
  EXPECT_TRUE(ordered.await_ready());
}

TEST_F(Positioned, ReplacingAPositionedOneCarriesOnFromItsPosition) {
  const auto ordered = order_subscribe();
  node.loops.settle();
  for (int i = 0; i < 2; ++i) node.engine.publish_elsewhere("a", "1");
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:subscribed@0 push(a) pub(a)@1 pub(a)@2");
}

TEST_F(Unpositioned, AddingPositioningLosesNothingOnItsWay) {
  const auto ordered = order_subscribe({.override = {.force_positioning = true}});
  for (int i = 0; i < 2; ++i) node.engine.publish_elsewhere("a", "1");
  node.round_trip(3);  // The top is read before they arrive.
  EXPECT_EQ(client.take_summary(), "2:subscribed@0 push(a)");

  node.engine.publish_elsewhere("a", "1");
  while (node.engine.deliver_event(2)) node.loops.settle();
  EXPECT_EQ(client.take_summary(), "pub(a)@1 pub(a)@2 pub(a)@3");
}

TEST(ServerSubscribe, EndsEvenIfTheClientLeavesMeanwhile) {
  TestNode node;
  auto client = std::make_unique<TestClient>(node);
  node.settle();
  const auto ordered = node.clients.subscribe(node.loops[0], {}, {.channel = "a"});
  node.loops.settle();
  EXPECT_FALSE(ordered.await_ready());

  client.reset();

  EXPECT_EQ(node.leftovers(), "");
  EXPECT_TRUE(ordered.await_ready());
}

TEST(BackPressure, APausedPublisherIsNotBlamedForItsPong) {
  TestNode node{open_config(), 2};
  TestClient publisher{node, 0};
  TestClient reader{node, 1};
  reader.send(SubscribeRequest{"a"});
  node.settle();

  // The second loop takes no turn, so its mailbox fills.
  const std::string large = payload_of(100'000);
  while (node.loops[0].can_publish()) {
    node.engine.publish_elsewhere("a", large);
    node.engine.deliver_event();
  }
  publisher.send(proto::PublishRequest{"a", "1"});
  for (int second = 0; second < 100; ++second) {
    node.loops[0].turn();
    node.engine.catch_up();
    node.loops.clock.advance(1s);
  }
  EXPECT_EQ(publisher.take_summary(), "");

  node.settle();
  EXPECT_EQ(publisher.take_summary(), "2:ok");
  EXPECT_EQ(publisher.close_code, std::nullopt);
}

TEST(BackPressure, AJoinWaitsForRoomAsAPublicationDoes) {
  config::Config config = open_config();
  config.channel.without_namespace.join_leave = true;
  TestNode node{config, 2};
  TestClient churner{node, 0};
  TestClient reader{node, 1};
  reader.send(SubscribeRequest{"a"});
  node.settle();

  constexpr int kRounds = 3000;  // More joins and leaves than a mailbox holds.
  for (int round = 0; round < kRounds; ++round) {
    churner.send(SubscribeRequest{"a"});
    churner.send(proto::UnsubscribeRequest{"a"});
    for (int turn = 0; turn < 6; ++turn) {
      node.loops[0].turn();
      node.engine.catch_up();
    }
  }
  EXPECT_FALSE(node.loops[0].can_publish());
  EXPECT_LT(churner.inbox.size(), 2 * kRounds);

  node.settle();
  EXPECT_EQ(churner.inbox.size(), 2 * kRounds);
}

}  // namespace
}  // namespace gyre::testing
