#include "server/hub/hub.hpp"

#include <deque>

#include <gtest/gtest.h>

#include "tests/server/hub/hub_fixture.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

TEST_F(HubTest, APublicationIsEncodedOncePerDialectForAllLoops) {
  Recorder binary{loops[0], writer};
  const Member one{hub, near, {"a", options}};
  const Member two{hub, far, {"a", options}};
  const Member three{hub, binary, {"a", options}, Dialect::protobuf};

  publish("a");
  loops.settle();

  EXPECT_EQ(near.packets.at(0).bytes(), R"({"push":{"channel":"a","pub":{"data":1}}})");
  EXPECT_TRUE(share_bytes(near, far));
  EXPECT_FALSE(share_bytes(near, binary));
}

TEST_F(HubTest, APublicationThatExcludesAClientIsStillEncodedOnce) {
  Recorder sender{loops[0], writer};
  const Member one{hub, near, {"a", options}};
  const Member two{hub, far, {"a", options}};
  Member excluded{hub, sender, {"a", options}};
  excluded.client_id = "c";

  broker.publish("a", {.data = "1", .excluded_client = "c"}, {}, [](const auto&) {});
  loops.settle();

  EXPECT_EQ(near.packets.at(0).bytes(), R"({"push":{"channel":"a","pub":{"data":1}}})");
  EXPECT_TRUE(share_bytes(near, far));
  EXPECT_TRUE(sender.packets.empty());
}

TEST_F(HubTest, APatternsPublicationIsEncodedOnceAndNothingRemainsOfThePattern) {
  options.allow_wildcards = true;
  {
    const Member one{hub, near, {"a*", options}};
    const Member two{hub, far, {"a*", options}};
    publish("ab", "1", {.reaches_patterns = true});
    loops.settle();
  }

  EXPECT_EQ(
      near.packets.at(0).bytes(),
      R"({"push":{"channel":"a*","pub":{"data":1,"tags":{"$channel":"ab"},"channel":"ab"}}})");
  EXPECT_TRUE(share_bytes(near, far));
  EXPECT_FALSE(hub.has_patterns());
}

TEST_F(HubTest, ADeltaIsMadeOnceForAllLoops) {
  options.keep_latest_publication = true;
  const Member one{hub, near, {"a", options}, Dialect::json, {.delta = true}};
  const Member two{hub, far, {"a", options}, Dialect::json, {.delta = true}};

  const std::string text = "\"the same long opening words each time, and then ";
  publish("a", text + "one\"", {.delta = true});
  publish("a", text + "two\"", {.delta = true});
  loops.settle();

  EXPECT_NE(near.packets.at(1).bytes().find(R"("delta":true)"), std::string::npos);
  EXPECT_TRUE(share_bytes(near, far));
}

TEST_F(HubTest, ConsecutivePublicationsGoAsRunsOfAFrameAtMost) {
  const Member a{hub, near, {"a", options}};
  const Member b{hub, near, {"b", options}};

  for (int i = 0; i < 18; ++i) publish("a");
  publish("b");
  publish("a");
  loops.settle();

  EXPECT_EQ(counts(near), (std::vector<std::uint32_t>{16, 2, 1, 1}));
}

TEST_F(HubTest, ANewcomerGetsOnlyThePartOfARunThatCameAfterIt) {
  const Member first{hub, near, {"a", options}};
  publish("a", "1");
  Recorder late{loops[0], writer};
  const Member second{hub, late, {"a", options}};
  publish("a", "2");
  loops.settle();

  EXPECT_EQ(counts(near), std::vector<std::uint32_t>{2});
  ASSERT_EQ(late.packets.size(), 1);
  EXPECT_EQ(late.packets[0].bytes(), R"({"push":{"channel":"a","pub":{"data":2}}})");
}

TEST_F(HubTest, WhatWasOnItsWayToAClosedChannelNeverReachesItsSuccessor) {
  std::optional<Member> member{std::in_place, hub, near, ChannelRef{"a", options}};
  publish("a", "1");
  member.emplace(hub, near, ChannelRef{"a", options});
  publish("a", "2");
  loops.settle();

  ASSERT_EQ(near.packets.size(), 1);
  EXPECT_EQ(near.packets[0].bytes(), R"({"push":{"channel":"a","pub":{"data":2}}})");
}

TEST_F(HubTest, WhatAClosedMediumHeldNeverReachesItsSuccessor) {
  options.medium_queue = true;
  std::optional<Member> member{std::in_place, hub, near, ChannelRef{"a", options}};
  publish("a");
  member.emplace(hub, near, ChannelRef{"a", options});
  loops.settle();

  EXPECT_TRUE(near.packets.empty());
}

TEST_F(HubTest, AMediumWaitsWhileAMailboxIsFull) {
  config::ChannelOptions queued;
  queued.medium_queue = true;
  std::deque<Member> members;
  // Enough channels for some to be at home on the loop that keeps running.
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    members.emplace_back(hub, near, ChannelRef{name, queued});
  }
  const Member blocker{hub, far, {"bulk", options}};
  while (loops[0].can_publish()) publish("bulk", std::string(100'000, '1'));

  for (const char* name : {"a", "b", "c", "d", "e", "f"}) publish(name);
  for (int turn = 0; turn < 5; ++turn) loops[0].turn();
  EXPECT_TRUE(near.packets.empty());

  loops.settle();
  EXPECT_EQ(near.packets.size(), 6);
}

// Leaked memory is for LeakSanitizer to find.
TEST_F(HubTest, ManyMediumsComeAndGoAndLeaveNoTaskOrTimer) {
  options.broadcast_delay = 1h;
  std::deque<Member> members;
  for (int i = 0; i < 10'000; ++i) {
    const std::string name = std::to_string(i);
    members.emplace_back(hub, i % 2 == 0 ? near : far, ChannelRef{name, options});
    publish(name);
  }
  loops.pass(2s);
  EXPECT_TRUE(loops.has_timers());

  members.clear();
  loops.pass(2s);

  EXPECT_EQ(hub.totals().channels, 0);
  EXPECT_FALSE(loops.has_timers());
  EXPECT_TRUE(near.packets.empty());
}

}  // namespace
}  // namespace gyre::testing
