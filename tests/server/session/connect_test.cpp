// Connects that have to wait: for their channels, or for the same user's old connection to go.

#include <deque>

#include <gtest/gtest.h>

#include "proto/codes.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

config::Config with_users() {
  config::Config config = open_config();
  config.client.insecure = false;
  return config;
}

// Keeps a loop's queue for Work::close busy for many turns, and then drops `client`.
Async<> drop_behind_a_crowd(Loop& loop, TestClient& client) {
  std::deque<Timer> crowd;
  while (crowd.size() < 100) loop.enqueue(Work::close, crowd.emplace_back(Waker{}));
  co_await MaybeYield{loop, Work::close};
  client.drop();
  co_return Done{};
}

TEST(Connect, ItsChannelsAreCountedOnlyOnceAllAreComplete) {
  TestNode node;
  TestClient client{node, 0, Dialect::json, {.subs = {{"a", {}}, {"b", {}}}}};

  // Each channel takes three round trips.
  for (int steps = 0; steps < 6; ++steps) {
    node.loops.settle();
    EXPECT_EQ(node.hub.totals().subscriptions, 0) << "after " << steps << " steps";
    node.round_trip();
  }
  EXPECT_EQ(node.hub.totals().subscriptions, 2);
}

TEST(Connect, AHundredChannelsTakeAsManyRoundTripsAsOne) {
  TestNode node;
  proto::ConnectRequest request;
  for (int i = 0; i < 100; ++i) request.subs[std::to_string(i)].recover = true;
  TestClient client{node, 0, Dialect::json, request};

  for (int trips = 0; trips < 3; ++trips) node.round_trip_of_all();

  EXPECT_EQ(node.hub.totals().subscriptions, 100);
}

TEST(Connect, AFailureOrAHangUpWhileOtherChannelsWaitLeavesNothing) {
  const proto::ConnectRequest request{.subs = {{"a", {}}, {"b", {}}, {"c", {}}}};
  for (int steps = 0; steps < 9; ++steps) {
    for (const bool fails : {false, true}) {
      TestNode node;
      {
        TestClient client{node, 0, Dialect::json, request};
        node.round_trip(steps);
        if (fails) {
          node.engine.failing = true;
          node.round_trip();
          node.engine.failing = false;
          node.settle();
          EXPECT_EQ(client.close_code, 3004) << "after " << steps << " steps";
        }
      }
      EXPECT_EQ(node.leftovers(), "") << "after " << steps << " steps";
    }
  }
}

TEST(Connect, OneThatWaitsForItsChannelsHoldsUpNoPublisher) {
  TestNode node{open_config(), 2};
  TestClient publisher{node, 0};
  node.settle();
  proto::ConnectRequest request;
  for (const char* channel : {"a", "b", "c"}) request.subs[channel].recover = true;
  node.engine.withholds_history = true;
  TestClient connecting{node, 0, Dialect::json, request};
  node.settle();
  ASSERT_GT(node.engine.history_reads, 0);

  const std::string large = payload_of(1000);
  for (int round = 0; round < 40; ++round) {
    for (const char* channel : {"a", "b", "c"}) {
      const auto id = publisher.send(proto::PublishRequest{channel, large});
      node.settle();
      ASSERT_EQ(publisher.take_summary(), std::to_string(id) + ":ok");
    }
  }
  EXPECT_EQ(connecting.take_summary(), "");

  node.engine.release_history();
  node.settle();
  connecting.take_summary();
  for (const char* channel : {"a", "b", "c"}) node.engine.publish_elsewhere(channel, "1");
  node.settle();
  EXPECT_EQ(connecting.take_summary(), "pub(a)@41 pub(b)@41 pub(c)@41");
}

TEST(Connect, ADelayInTheServerIsNotBlamedOnTheClient) {
  TestNode node;
  TestClient client{node, 0, Dialect::json, {.subs = {{"a", {}}}}};

  node.loops.pass(node.config.client.stale_close_delay);

  EXPECT_EQ(client.close_code, 3004);
}

TEST(Reconnect, AHangUpThatWaitsOnAnotherLoopDoesNotCountTowardsTheUsersLimit) {
  config::Config config = with_users();
  config.client.user_connection_limit = 1;
  TestNode node{config, 2, Duration{0}};
  TestClient old{node, 1, Dialect::json, {}, "ann"};
  node.settle();

  const Async<> dropping = [&] {
    const Loop::Scope scope{node.loops[1]};
    return drop_behind_a_crowd(node.loops[1], old);
  }();
  TestClient successor{node, 0, Dialect::json, {}, "ann"};
  for (int turn = 0; turn < 10; ++turn) node.loops[0].turn();
  node.settle();
  EXPECT_FALSE(successor.close_code);
  EXPECT_EQ(node.clients.client_count(), 1);

  TestClient one_too_many{node, 0, Dialect::json, {}, "ann"};
  node.settle();
  EXPECT_EQ(one_too_many.close_code, proto::disconnects::connection_limit.code);
}

TEST(Reconnect, AConnectThatWasGivenUpEvictsNobody) {
  config::Config config = with_users();
  config.client.subscribe_to_user_personal_channel = {.enabled = true, .single_connection = true};
  TestNode node{config, 1, Duration{0}};
  Loop& loop = node.loops[0];
  TestClient kept{node, 0, Dialect::json, {}, "ann"};
  node.settle();
  ASSERT_EQ(node.clients.client_count(), 1);

  // It has asked the engine who is present, and its teardown waits behind a crowd.
  TestClient given_up{node, 0, Dialect::json, {}, "ann"};
  for (int turn = 0; turn < 10; ++turn) loop.turn();
  std::deque<Timer> crowd;
  {
    const Loop::Scope scope{loop};
    while (crowd.size() < 100) loop.enqueue(Work::close, crowd.emplace_back(Waker{}));
  }
  given_up.drop();
  node.engine.catch_up();
  node.settle();

  EXPECT_FALSE(kept.close_code);
}

}  // namespace
}  // namespace gyre::testing
