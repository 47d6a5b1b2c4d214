// The roster, questions and bans, under faults and timings that are slow to reach with real
// servers.

#include "server/cluster/node_messenger.hpp"
#include "server/cluster/roster.hpp"
#include "tests/server/cluster/test_cluster.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using namespace cluster;

struct Questions : ::testing::Test, TestCluster {
  // The number of answers, or the error.
  std::string ask(Node& asker, std::string commands = "?", const std::string& node = {}) {
    const auto replies = finish(asker.peers.ask(loop, Emulation{"", std::move(commands)}, node));
    return replies ? std::to_string(replies->size()) : replies.error().message;
  }

  Node& a = add();
  Node& b = add();
  Node& c = add();
};

TEST_F(Questions, ANewcomerKnowsAndIsKnownAtOnce) {
  Node& d = add();
  EXPECT_EQ(ask(a), "3");
  EXPECT_EQ(ask(d), "3");
  EXPECT_EQ(ask(d, "only you", b.id), "1");
  EXPECT_EQ(b.heard, "only you");
  EXPECT_EQ(c.heard, "?");
  EXPECT_EQ(ask(d, "?", "nobody"), "0");
}

TEST_F(Questions, ASilentNodeIsAnErrorUntilItIsForgotten) {
  loops.pass(1min);
  const TimePoint start = loop.now();
  c.down = true;
  EXPECT_EQ(ask(a), "node n2 has fallen silent");
  EXPECT_GE(loop.now() - start, Roster::kMaxSilence - Roster::kAnnounceInterval);
  EXPECT_LE(loop.now() - start, Roster::kMaxSilence + 100ms);
  EXPECT_EQ(ask(a), "1");

  c.reconnect();
  EXPECT_EQ(ask(c), "2");
  EXPECT_EQ(ask(a), "2");
}

TEST_F(Questions, ANodeThatAnnouncesItselfAndDoesNotAnswerIsAnErrorAfterTenSeconds) {
  c.deaf = true;
  const TimePoint start = loop.now();
  EXPECT_EQ(ask(a), "node n2 did not answer within 10 s");
  EXPECT_EQ(loop.now() - start, 10s);
}

TEST_F(Questions, ANodeThatIsCutOffDoesNotTakeItselfForTheOnlyOne) {
  c.deaf = true;
  loops.pass(1min);
  EXPECT_EQ(ask(c), "this node is cut off from the others");
  EXPECT_EQ(ask(c, "?", a.id), "this node is cut off from the others");

  c.deaf = false;  // It recovers even though the engine reports no gap.
  loops.pass(Roster::kAnnounceInterval);
  EXPECT_EQ(ask(c), "2");
}

TEST_F(Questions, ANodeThatLeavesIsNotWaitedFor) {
  c.deaf = true;
  loops.pass(1s);
  auto asking = a.peers.ask(loop, Emulation{});
  loops.settle();
  ASSERT_TRUE(asking.running());

  c.peers.leave();
  loops.settle();
  ASSERT_FALSE(asking.running());
  EXPECT_EQ(asking.await_resume()->size(), 1U);
  loops.pass(1min);
  EXPECT_EQ(ask(a), "1");
}

TEST_F(Questions, ALongMessageGoesInPartsAndArrivesWholeOrNotAtAll) {
  std::string text;
  while (text.size() < 3 * NodeMessenger::kPartBytes) text += std::to_string(text.size());
  EXPECT_EQ(ask(a, text, b.id), "1");
  EXPECT_TRUE(b.heard == text);
  EXPECT_LT(longest, NodeMessenger::kPartBytes + 100);

  for (const int lost : {1, 2, 3}) {
    int parts = 0;
    loses = [&](std::string_view message) { return message.size() > 1000 && ++parts == lost; };
    EXPECT_EQ(ask(a, text, c.id), "node n2 did not answer within 10 s");
    EXPECT_TRUE(c.heard.empty());
  }
}

TEST_F(Questions, WhatCannotBeReadIsSkipped) {
  const auto envelope = [](const char* kind, const char* body) {
    return encode(Envelope{.kind = kind, .from = "stranger", .body = body});
  };
  for (const std::string& message :
       {std::string{}, std::string{"1\xff"}, '2' + envelope("node", ""), '1' + envelope("new", ""),
        '1' + envelope("node", "\xff"), '1' + envelope("bans", "\xff"),
        '1' + envelope("emulation", "\xff"), '1' + envelope("answer", "")}) {
    a.listener->on_control(message);
    EXPECT_EQ(ask(a), "2");
  }
}

// The parameter is whether there is a store.
struct ClusterBans : ::testing::TestWithParam<bool>, TestCluster {
  Async<EngineResult<bool>> decide(Node& node, std::string user, std::int64_t until) {
    auto deciding = node.shared.decide(loop, {{Ban::user, std::move(user)}, {until}});
    co_return co_await deciding;
  }
  bool block(Node& node, std::string user) {
    return finish(decide(node, std::move(user), Ban::kForever)).has_value();
  }
  bool unblock(Node& node, std::string user) {
    return finish(decide(node, std::move(user), 0)).has_value();
  }
  // A digit for each node.
  std::string blocked(std::string_view user) const {
    std::string digits;
    for (const Node& node : nodes) digits += node.bans.is_blocked(user) ? '1' : '0';
    return digits;
  }

  Node& a = add(GetParam());
  Node& b = add(GetParam());
};

INSTANTIATE_TEST_SUITE_P(WithAndWithoutAStore, ClusterBans, ::testing::Bool());

TEST_P(ClusterBans, ANewNodeHasEveryBanOnceItHasLoaded) {
  constexpr std::size_t kCount = 2 * SharedBans::kPageSize + 1;
  for (std::size_t i = 0; i < kCount; ++i) ASSERT_TRUE(block(a, std::to_string(i)));
  ASSERT_TRUE(unblock(b, "7"));

  EXPECT_EQ(add(GetParam()).bans.list({}, 2 * kCount).size(), kCount);
  EXPECT_EQ(blocked("6"), "111");
  EXPECT_EQ(blocked("7"), "000");
}

TEST_P(ClusterBans, WhatANodeMissedIsCaughtUp) {
  ASSERT_TRUE(block(a, "ann"));
  b.down = true;
  // The change still holds on `a`, and the silent node is dropped.
  EXPECT_FALSE(unblock(a, "ann"));
  ASSERT_TRUE(block(a, "bob"));
  loops.pass(1h);
  ASSERT_EQ(blocked("ann") + blocked("bob"), "0110");

  b.reconnect();
  loops.pass(1s);
  EXPECT_EQ(blocked("ann") + blocked("bob"), "0011");
}

TEST_P(ClusterBans, ANewNodeCatchesUpWithNodesThatWereSlowToAnswerIt) {
  ASSERT_TRUE(block(a, "ann"));
  records.clear();
  a.deaf = b.deaf = true;
  add(GetParam());
  ASSERT_EQ(blocked("ann"), "110");

  a.deaf = b.deaf = false;
  loops.pass(SharedBans::kSyncIntervalPerPage);
  EXPECT_EQ(blocked("ann"), "111");
}

TEST_P(ClusterBans, WhatCouldNotBePassedOnIsAnErrorAndIsPassedOnLater) {
  ASSERT_TRUE(block(a, "ann"));
  b.down = true;
  EXPECT_FALSE(unblock(b, "ann"));
  EXPECT_FALSE(block(b, "bob"));
  loops.pass(1min);
  ASSERT_EQ(blocked("ann") + blocked("bob"), "1001");

  b.reconnect();
  loops.pass(1s);
  add(GetParam());
  EXPECT_EQ(blocked("ann") + blocked("bob"), "000111");
}

TEST_P(ClusterBans, AnEmptiedStoreUnblocksNobodyAndBlocksNobodyAgain) {
  ASSERT_TRUE(block(a, "ann"));
  ASSERT_TRUE(block(a, "bob"));
  b.down = true;
  EXPECT_FALSE(unblock(a, "bob"));
  records.clear();
  add(GetParam());
  EXPECT_EQ(blocked("ann") + blocked("bob"), "111010");

  records.clear();
  b.reconnect();
  loops.pass(SharedBans::kSyncIntervalPerPage);
  EXPECT_EQ(blocked("ann") + blocked("bob"), "111000");

  for (Node& node : nodes) node.down = true;
  Node& successor = add(GetParam());
  EXPECT_EQ(successor.bans.is_blocked("ann"), GetParam());
  EXPECT_FALSE(successor.bans.is_blocked("bob"));
}

TEST_P(ClusterBans, TheLaterOfTwoConcurrentDecisionsHoldsEverywhere) {
  const Ban lift{{Ban::user, "ann"}, {0, 0, loops.clock.unix_millis() + 1, Ban::kForever}};
  ASSERT_TRUE(a.bans.merge(lift).changed);
  ASSERT_TRUE(block(b, "ann"));
  EXPECT_EQ(blocked("ann"), "00");

  add(GetParam());
  EXPECT_EQ(blocked("ann"), "000");
}

TEST(NodeMessages, KeepTheirBytes) {
  using namespace std::string_literals;
  EXPECT_EQ(encode(Envelope{"k", "n", "b", 1, "e", 2, 3, true}),
            "\x0a\x01k\x12\x01n\x1a\x01"
            "b\x20\x01\x2a\x01"
            "e\x30\x02\x38\x03\x40\x01"s);
  EXPECT_EQ(encode(Ban{{Ban::tokens_of_user, "u", "x"}, {1, 2, 3, 4}}),
            "\x0a\x08\x08\x03\x12\x01u\x1a\x01x\x12\x08\x08\x01\x10\x02\x18\x03\x20\x04"s);

  const SubscriptionGrant grant{"\xff", "d", -1, {.presence = false, .force_recovery = true}};
  const auto read = decode<Subscribe>(encode(Subscribe{{}, {"c", grant, proto::StreamPosition{}}}));
  EXPECT_EQ(read.value().order.grant, grant);
  EXPECT_TRUE(read->order.recover_since.has_value());
}

}  // namespace
}  // namespace gyre::testing
