// A user's old connection, while it waits to be closed or torn down, does not harm the new one.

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
