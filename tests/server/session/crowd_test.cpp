// The work for many clients at once is shared where it can be, bounded in bytes, and done in steps
// between which others are served. With a time slice of zero, each turn takes one step of each
// kind.

#include <algorithm>
#include <deque>
#include <string>

#include <gtest/gtest.h>

#include "server/runtime/queue_budget.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

struct Crowd : ::testing::Test {
  static config::Config make_config() {
    set_memory_limit(std::size_t{8} << 30);  // The number of reads in flight follows it.
    config::Config config = open_config();
    config.channel.without_namespace.allowed_delta_types = {"fossil"};
    config::ChannelOptions& hall =
        config.channel.namespaces.emplace_back(config.channel.without_namespace);
    hall.name = "hall";
    hall.join_leave = hall.force_push_join_leave = true;
    return config;
  }

  Crowd() { node.settle(); }

  // JSON and Protobuf in turn.
  void connect(std::size_t count, const proto::ConnectRequest& request = {}) {
    while (count-- > 0) {
      crowd.emplace_back(node, 0, count % 2 == 0 ? Dialect::json : Dialect::protobuf, request);
    }
  }

  void add_members_elsewhere(std::size_t count, std::size_t info_bytes = 100) {
    for (std::size_t i = 0; i < count; ++i) {
      node.engine.add("room",
                      {.client = "member" + std::to_string(i), .conn_info = payload_of(info_bytes)},
                      [](const auto&) {});
    }
    node.settle();
  }

  proto::SubscribeRequest recovery_of(const std::string& channel, int count, std::size_t bytes) {
    proto::SubscribeRequest request{.channel = channel, .recover = true};
    while (count-- > 0)
      request.epoch = node.engine.publish_elsewhere(channel, payload_of(bytes)).epoch;
    return request;
  }

  template <class Result>
  static const Result& last_result(const TestClient& client) {
    return std::get<Result>(client.inbox.at(client.inbox.size() - 1).body);
  }

  void take_turn() {
    node.engine.catch_up();
    node.loops[0].turn();
  }

  // Returns how many turns it took.
  int turns_until(const std::function<bool()>& is_done) {
    int turns = 0;
    for (; !is_done() && turns < 100'000; ++turns) take_turn();
    EXPECT_TRUE(is_done());
    return turns;
  }

  void expect_bystander_to_be_served_before(const std::function<bool()>& crowd_is_done) {
    bystander.inbox.clear();
    bystander.send(proto::UnsubscribeRequest{"none"});
    turns_until([&] { return !bystander.inbox.empty(); });
    EXPECT_FALSE(crowd_is_done());
    turns_until(crowd_is_done);
  }

  std::size_t answered() const {
    return static_cast<std::size_t>(std::ranges::count_if(
        crowd, [](const TestClient& client) { return !client.inbox.empty(); }));
  }

  TestNode node{make_config(), 1, Duration{0}};
  QueueBudget budget{node.loops.group, std::size_t{1} << 30};
  TestClient bystander{node};
  std::deque<TestClient> crowd;
};

TEST_F(Crowd, ThoseWhoAskForPresenceTogetherShareARead) {
  add_members_elsewhere(600);
  connect(40);
  node.settle();
  for (std::size_t i = 0; i < crowd.size(); ++i) {
    if (i % 3 == 0) crowd[i].send(proto::UnsubscribeRequest{"none"});  // So that the ids differ.
    crowd[i].send(proto::PresenceRequest{"room"});
  }
  node.settle();

  EXPECT_LE(node.engine.presence_reads, 2);  // The first may begin before the rest have asked.
  for (std::size_t i = 0; i < crowd.size(); ++i) {
    EXPECT_EQ(crowd[i].inbox.back().id, i % 3 == 0 ? 3 : 2);
    const auto& list = last_result<proto::PresenceResult>(crowd[i]).presence;
    ASSERT_EQ(list.size(), 600);
    EXPECT_EQ(list.at("member599").conn_info, payload_of(100));
  }
}

TEST_F(Crowd, NobodyGetsAPresenceListOlderThanTheirRequest) {
  add_members_elsewhere(600);
  connect(2);
  node.settle();
  crowd[0].send(proto::PresenceRequest{"room"});
  turns_until([&] { return node.engine.presence_reads == 1; });
  take_turn();

  // Its id sorts before the members', so the read that is under way has passed its place.
  crowd[1].send(proto::SubscribeRequest{"room"});
  turns_until([&] { return !crowd[1].inbox.empty(); });
  ASSERT_TRUE(crowd[0].inbox.empty());
  crowd[1].send(proto::PresenceRequest{"room"});
  node.settle();

  EXPECT_EQ(last_result<proto::PresenceResult>(crowd[0]).presence.size(), 600);
  EXPECT_EQ(last_result<proto::PresenceResult>(crowd[1]).presence.size(), 601);
}

TEST_F(Crowd, SlowReadersOfPresenceHoldOneCopyForEachFormat) {
  add_members_elsewhere(100, 1000);
  connect(20);
  node.settle();
  for (TestClient& client : crowd) {
    client.set_window(10);
    client.send(proto::PresenceRequest{"room"});
    node.settle();
  }

  EXPECT_EQ(node.engine.presence_reads, 20);
  EXPECT_GT(budget.large_bytes(), 2 * 100'000);
  EXPECT_LT(budget.large_bytes(), 3 * 100'000);
  for (TestClient& client : crowd) {
    client.set_window(TestClient::kWideOpen);
    EXPECT_EQ(last_result<proto::PresenceResult>(client).presence.size(), 100);
  }
}

TEST_F(Crowd, APresenceThatIsTooLargeIsRefusedWithoutReadingItAll) {
  add_members_elsewhere(1000, 20'000);
  connect(1);
  crowd[0].send(proto::PresenceRequest{"room"});
  turns_until([&] { return node.engine.presence_reads == 1; });

  EXPECT_LT(turns_until([&] { return answered() == 1; }), 300);  // A turn for each member.
  EXPECT_EQ(crowd[0].take_summary(), "2:106");
}

TEST_F(Crowd, ALargePresenceLetsOthersInAndOutlivesThoseWhoAskedFirst) {
  add_members_elsewhere(600);
  connect(2);
  node.settle();
  for (TestClient& client : crowd) client.send(proto::PresenceRequest{"room"});
  for (int i = 0; i < 20; ++i) take_turn();
  crowd.pop_front();

  expect_bystander_to_be_served_before([&] { return answered() == 1; });
  EXPECT_EQ(last_result<proto::PresenceResult>(crowd[0]).presence.size(), 600);
}

TEST_F(Crowd, OnlySoManyHistoryReadsAreInFlight) {
  const proto::SubscribeRequest request = recovery_of("a", 2, 10);
  connect(400);
  node.engine.withholds_history = true;
  for (TestClient& client : crowd) client.send(request);
  node.settle();
  EXPECT_EQ(node.engine.history_reads, 256 + 16 + 1);

  node.engine.publish_elsewhere("a", "3");
  node.engine.release_history();
  expect_bystander_to_be_served_before([&] { return answered() == crowd.size(); });
  node.settle();
  for (TestClient& client : crowd) {
    EXPECT_EQ(last_result<proto::SubscribeResult>(client).publications.size(), 3);
  }
}

TEST_F(Crowd, APageTooLargeForItsSizeClassIsReadAgainInOneThatFits) {
  const proto::SubscribeRequest request = recovery_of("a", 2, 40'000);
  connect(30);
  node.engine.withholds_history = true;
  for (std::size_t i = 0; i < crowd.size(); ++i) {
    i % 3 == 0 ? crowd[i].send(proto::HistoryRequest{.channel = "a", .limit = -1})
               : crowd[i].send(request);
  }
  node.settle();
  node.engine.release_history();
  node.settle();

  EXPECT_EQ(node.engine.history_reads, 30 + (30 - 16 - 1));
  for (std::size_t i = 0; i < crowd.size(); ++i) {
    EXPECT_EQ(i % 3 == 0 ? last_result<proto::HistoryResult>(crowd[i]).publications.size()
                         : last_result<proto::SubscribeResult>(crowd[i]).publications.size(),
              2);
  }
}

TEST_F(Crowd, OnlySoManyConnectsHoldTheRecoveriesOfSeveralChannels) {
  connect(40, {.subs = {{"a", recovery_of("a", 1, 10)}, {"b", recovery_of("b", 1, 10)}}});
  node.engine.withholds_history = true;
  node.settle();
  EXPECT_EQ(node.engine.history_reads, 16 * 2);

  node.engine.release_history();
  node.settle();
  EXPECT_EQ(node.hub.totals().subscriptions, 40 * 2);
}

TEST_F(Crowd, WhatIsPublishedWhileDeltasAreBeingMadeFollowsTheRecovery) {
  proto::SubscribeRequest request = recovery_of("a", 40, 1000);
  request.delta = "fossil";
  connect(1);
  crowd[0].send(request);
  turns_until([&] { return node.engine.history_reads == 1; });
  for (int i = 0; i < 10; ++i) take_turn();
  node.engine.publish_elsewhere("a", payload_of(1000));

  expect_bystander_to_be_served_before([&] { return answered() == 1; });
  node.settle();
  EXPECT_EQ(std::get<proto::SubscribeResult>(crowd[0].inbox.at(0).body).publications.size(), 40);
  EXPECT_EQ(crowd[0].take_summary(), "2:subscribed@0 pub(a)@41");
}

TEST_F(Crowd, LongInputRunsInOrderAndLetsASingleCommandIn) {
  connect(4);
  node.settle();
  for (TestClient& client : crowd) {
    client.send_together(std::vector<TestClient::Request>(200, proto::UnsubscribeRequest{"none"}));
    for (int i = 0; i < 50; ++i) client.send(proto::UnsubscribeRequest{"none"});
  }
  for (int i = 0; i < 100; ++i) take_turn();

  bystander.send(proto::UnsubscribeRequest{"none"});
  bystander.deliver_input();
  EXPECT_EQ(turns_until([&] { return !bystander.inbox.empty(); }), 1);
  for (const TestClient& client : crowd) EXPECT_LE(client.inbox.size(), 100 / 4 + 2);
  node.settle();
  for (const TestClient& client : crowd) {
    EXPECT_EQ(client.inbox.size(), 250);
    EXPECT_TRUE(std::ranges::is_sorted(client.inbox, {}, &proto::Reply::id));
  }
}

TEST_F(Crowd, SubscribesStopOverlappingOnceTheyHoldManyBytes) {
  node.engine.withholds_history = true;
  for (int i = 0; i < 20; ++i) {
    bystander.send(
        proto::SubscribeRequest{.channel = std::to_string(i), .data = payload_of(60'000)});
  }
  node.settle();
  EXPECT_EQ(node.engine.history_reads, 5);

  node.engine.release_history();
  node.settle();
  EXPECT_EQ(node.hub.totals().subscriptions, 20);
}

TEST_F(Crowd, ThoseWhoDropLeaveInStepsAfterAllHaveStoppedReceiving) {
  connect(10);
  bystander.send(proto::SubscribeRequest{"hall:0"});
  for (TestClient& client : crowd) {
    for (int i = 0; i < 8; ++i) client.send(proto::SubscribeRequest{"hall:" + std::to_string(i)});
  }
  node.settle();
  bystander.inbox.clear();

  for (TestClient& client : crowd) client.drop();
  EXPECT_EQ(node.clients.client_count(), 1);
  EXPECT_EQ(turns_until([&] { return node.hub.totals().subscriptions == 1; }), 10);
  EXPECT_TRUE(bystander.inbox.empty());
  EXPECT_GE(turns_until([&] { return node.engine.channels_with_presence() == 1; }), 10 * 8);
  node.settle();
  EXPECT_EQ(bystander.inbox.size(), 10);
}

TEST_F(Crowd, ASessionDestroyedAtAnyStepOfItsTeardownLeavesNothing) {
  bystander.send(proto::SubscribeRequest{"hall:0"});
  for (int steps = 0; steps < 5; ++steps) {
    connect(1);
    for (int i = 0; i < 3; ++i) crowd[0].send(proto::SubscribeRequest{"hall:" + std::to_string(i)});
    node.settle();
    bystander.inbox.clear();
    crowd[0].drop();
    for (int i = 0; i < steps; ++i) take_turn();
    crowd.clear();
    node.settle();

    EXPECT_EQ(bystander.take_summary(), "leave(hall:0)");
    EXPECT_EQ(node.engine.channels_with_presence(), 1);
    EXPECT_EQ(node.hub.totals().subscriptions, 1);
  }
}

}  // namespace
}  // namespace gyre::testing
