// What happens when a map changes between the steps of a load.

#include <gtest/gtest.h>

#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

TEST(MapLoad, AChangeFromAnEarlierBrokerSubscriptionDoesNotReplaceNewerState) {
  constexpr std::chrono::hours kTtl{1};
  config::Config config = open_config();
  config.channel.without_namespace = {.subscription_type = config::SubscriptionType::map,
                                      .map = {.mode = config::MapMode::ephemeral, .key_ttl = kTtl}};
  TestNode node{std::move(config)};
  const auto write = [&](const char* data) {
    node.engine.map_store().write("a", {.data = data, .key = "k"}, {.key_ttl = kTtl}, {},
                                  [](const auto& result) { EXPECT_TRUE(result); });
  };
  const proto::SubscribeRequest load{
      .channel = "a", .type = 1, .phase = proto::SubscribeRequest::phase_state};
  TestClient client{node};
  client.send(load);
  node.settle();
  client.send(proto::UnsubscribeRequest{"a"});
  node.loops.settle();
  client.send(load);
  node.loops.settle();
  client.inbox.clear();

  write("1");
  ASSERT_TRUE(node.engine.deliver_event());
  ASSERT_TRUE(node.engine.run_call());
  ASSERT_TRUE(node.engine.subscribed.empty());
  write("2");
  node.settle();

  ASSERT_EQ(client.inbox.size(), 1);
  const auto& result = std::get<proto::SubscribeResult>(client.inbox.front().body);
  EXPECT_EQ(*result.state.at(0)->data, "2");
  EXPECT_EQ(result.publications.size(), 0);
}

}  // namespace
}  // namespace gyre::testing
