// Sessions while their settings are replaced.

#include <memory>
#include <utility>

#include <gtest/gtest.h>

#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using proto::SubscribeRequest;

config::Config with_namespace(config::ChannelOptions options) {
  config::Config config = open_config();
  options.name = "ns";
  config.channel.namespaces.push_back(std::move(options));
  return config;
}

// The result expires when the new settings are destroyed.
std::weak_ptr<const Settings> reload(TestNode& node, const config::Config& config) {
  const auto next = node.compile(config, nullptr);
  for (Loop& loop : node.loops.group) {
    const Loop::Scope scope{loop};
    node.apply(loop, next);
  }
  return next.settings;
}

TEST(Reload, ASubscriptionKeepsItsOptionsButNotTheSettings) {
  TestNode node{open_config(), 2};
  const auto old = reload(node, with_namespace({.batch_max_delay = 1s}));
  TestClient client{node, 1};
  client.send(SubscribeRequest{"ns:a"});
  node.settle();
  ASSERT_EQ(client.take_summary(), "2:subscribed@0");

  reload(node, open_config());
  EXPECT_TRUE(old.expired());

  node.engine.publish_elsewhere("ns:a", "1");
  client.send(SubscribeRequest{"ns:b"});
  node.settle();
  EXPECT_EQ(client.take_summary(), "3:102");
  node.pass(1s);
  EXPECT_EQ(client.take_summary(), "pub(ns:a)@1");
}

TEST(Reload, ACommandInFlightEndsByTheSettingsThatItBeganWith) {
  TestNode node;
  const auto old = reload(node, with_namespace(open_config().channel.without_namespace));
  node.engine.publish_elsewhere("ns:a", "1");
  TestClient client{node};
  client.send(SubscribeRequest{"ns:a"});
  node.loops.settle();

  reload(node, open_config());
  EXPECT_FALSE(old.expired());
  node.settle();

  EXPECT_EQ(client.take_summary(), "2:subscribed@1");
  EXPECT_TRUE(old.expired());
}

TEST(Reload, AnOrderForANamespaceThatHasJustGoneFailsAndHarmsNobody) {
  TestNode node{with_namespace({})};
  TestClient client{node};
  node.settle();
  auto ordering = node.clients.subscribe(node.loops[0], {}, {.channel = "ns:a"});

  reload(node, open_config());
  node.settle();

  ASSERT_TRUE(ordering.await_ready());
  EXPECT_FALSE(ordering.await_resume());
  EXPECT_EQ(client.take_summary(), "");
  EXPECT_FALSE(client.close_code);
}

TEST(Reload, AChannelThatStillSkipsPromisesNobodyAPosition) {
  TestNode node{with_namespace({.broadcast_delay = 1s})};
  TestClient early{node};
  early.send(SubscribeRequest{"ns:a"});
  node.settle();

  reload(node, with_namespace(open_config().channel.without_namespace));
  TestClient late{node};
  late.send(SubscribeRequest{"ns:a"});
  node.settle();
  for (int i = 0; i < 3; ++i) node.engine.publish_elsewhere("ns:a", "1");
  node.pass(2s);

  EXPECT_EQ(late.take_summary(), "2:subscribed@0 pub(ns:a)@3");
}

TEST(Reload, PublishersArePausedWhileAChannelLacksItsNewMedium) {
  TestNode node{with_namespace({})};
  TestClient client{node};
  client.send(SubscribeRequest{"ns:a"});
  node.settle();
  node.engine.publish_elsewhere("ns:a", payload_of(Loop::kHighWatermark));
  node.engine.catch_up();

  const config::ChannelOptions queued{.medium_queue = true};
  EXPECT_TRUE(node.channels.must_wait(node.loops[0], {"ns:a", queued}));
  EXPECT_FALSE(node.channels.must_wait(node.loops[0], {"ns:b", queued}));
  node.settle();
}

}  // namespace
}  // namespace gyre::testing
