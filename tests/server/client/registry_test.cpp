// Orders to many connections. With a time slice of zero, each turn takes one step of an order, so
// the turns that it needs are the connections that it looks at.

#include <algorithm>
#include <deque>
#include <string>

#include <gtest/gtest.h>

#include "proto/codes.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

struct ManyClients : ::testing::Test {
  static constexpr std::size_t kCount = 50;

  ManyClients() {
    while (crowd.size() < kCount) crowd.emplace_back(node);
    node.settle();
  }

  std::vector<Client*> selected(ClientSelector whom = {}) {
    std::vector<Client*> found;
    const auto add = [&](const Client& one) { found.push_back(const_cast<Client*>(&one)); };
    const Future<bool> visited = node.clients.visit(loop, std::move(whom), add);
    for (turns = 0; !visited.await_ready(); ++turns) loop.turn();
    return found;
  }

  Future<bool> disconnect_all() {
    return node.clients.disconnect(loop, {}, proto::disconnects::force_disconnect);
  }

  TestNode node{open_config(), 1, Duration{0}};
  Loop& loop = node.loops[0];
  std::deque<TestClient> crowd;
  std::size_t turns = 0;
};

TEST_F(ManyClients, OneIsFoundByItsIdWithoutLookingAtTheRest) {
  const std::vector<Client*> all = selected();
  ASSERT_EQ(all.size(), kCount);
  EXPECT_GE(turns, kCount);

  EXPECT_EQ(selected({.client = std::string{all[30]->id()}}), std::vector{all[30]});
  EXPECT_LE(turns, 3U);
  EXPECT_TRUE(selected({.user = "another", .client = std::string{all[30]->id()}}).empty());
  EXPECT_TRUE(selected({.session = "unknown"}).empty());
  EXPECT_LE(turns, 3U);
}

TEST_F(ManyClients, TheHoldersOfATokenAreFoundOnceEachForAsLongAsTheyHoldIt) {
  const std::vector<Client*> all = selected();
  const TokenId token{"lost"};
  const ClientSelector holders{.any_user = true, .token = token.jti};
  auto first = node.clients.index_token(*all[7], &token);
  auto second = node.clients.index_token(*all[7], &token);

  EXPECT_EQ(selected(holders), std::vector{all[7]});
  EXPECT_LE(turns, 3U);
  first.reset();
  EXPECT_EQ(selected(holders), std::vector{all[7]});
  second.reset();
  EXPECT_TRUE(selected(holders).empty());
}

TEST_F(ManyClients, AnOrderSkipsClientsThatComeWhileItRunsAndSurvivesThoseThatLeave) {
  const Future<bool> order = disconnect_all();
  for (int turn = 0; turn < 5; ++turn) loop.turn();
  EXPECT_GE(node.clients.client_count(), kCount - 5);

  while (crowd.size() > kCount - 10) crowd.pop_back();
  std::deque<TestClient> newcomers;
  while (newcomers.size() < 10) newcomers.emplace_back(node);
  node.settle();

  EXPECT_TRUE(order.await_ready());
  for (const TestClient& client : crowd) EXPECT_EQ(client.close_code, 3503);
  for (const TestClient& client : newcomers) EXPECT_FALSE(client.close_code);
}

TEST_F(ManyClients, AnOrderForOneDoesNotOvertakeAnEarlierOneForAll) {
  for (TestClient& client : crowd) client.send(proto::SubscribeRequest{"a"});
  node.settle();
  for (TestClient& client : crowd) client.inbox.clear();
  const std::string last{selected().back()->id()};
  const Future<bool> for_all = node.clients.unsubscribe(loop, {}, "a");
  const Future<bool> for_one =
      node.clients.disconnect(loop, {.client = last}, proto::disconnects::force_disconnect);
  node.settle();

  EXPECT_EQ(std::ranges::count(crowd, 3503U, &TestClient::close_code), 1);
  for (const TestClient& client : crowd) EXPECT_EQ(client.inbox.size(), 1U);
}

TEST_F(ManyClients, AnOrderThatClosesEndsOnlyWhenTheirPresenceIsGone) {
  for (TestClient& client : crowd) client.send(proto::SubscribeRequest{"a"});
  node.settle();
  ASSERT_EQ(node.engine.channels_with_presence(), 1);

  for (const Future<bool> order = disconnect_all(); !order.await_ready(); loop.turn()) {
    node.engine.catch_up();
  }

  EXPECT_EQ(node.hub.totals().subscriptions, 0);
  node.engine.catch_up();
  EXPECT_EQ(node.engine.channels_with_presence(), 0);
}

}  // namespace
}  // namespace gyre::testing
