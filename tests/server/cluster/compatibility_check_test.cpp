// Nodes that compare their settings, in orders of events that real servers make hard to reach.

#include <string>

#include "tests/server/cluster/test_cluster.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using namespace cluster;

// The parameter is whether the broker counts its listeners.
struct Starts : ::testing::TestWithParam<bool>, TestCluster {
  Starts() { counts_listeners = GetParam(); }

  static SharedSettings coloured(std::string value) { return {{"colour", std::move(value)}}; }
  std::string brief_outcome(Async<EngineResult<Done>> start) {
    const std::string text = outcome_of(std::move(start));
    return text.substr(0, text.find(". "));
  }
};

INSTANTIATE_TEST_SUITE_P(WithAndWithoutACount, Starts, ::testing::Bool());

TEST_P(Starts, OfTwoThatOverlapOnlyTheLaterIsRefused) {
  for (const Duration delay : {Duration{0}, Duration{1ms}, Duration{499ms}, Duration{501ms}}) {
    Node& first = create();
    Node& second = create();
    auto earlier = first.join(coloured("red"));
    loops.pass(delay);
    auto later = second.join(coloured("blue"));

    EXPECT_EQ(brief_outcome(std::move(later)), "this node would lose messages beside node " +
                                                   first.id + " (" + first.id +
                                                   "): colour is blue here and red there");
    EXPECT_EQ(brief_outcome(std::move(earlier)), "ok");
    first.peers.leave();
    first.down = second.down = true;
  }
}

TEST_P(Starts, ANodeThatAgreesWithTheRunningOnesIsNotRefusedForAnotherThatDoesNot) {
  ASSERT_EQ(brief_outcome(create().join(coloured("red"))), "ok");
  Node& wrong = create();
  wrong.peers.compatibility()->set_settings(coloured("blue"));
  ASSERT_TRUE(finish(wrong.peers.join(wrong.id)));

  EXPECT_EQ(brief_outcome(create().join(coloured("red"))), "ok");
}

TEST_P(Starts, ALostReplyIsAskedForAgain) {
  ASSERT_EQ(brief_outcome(create().join(coloured("red"))), "ok");
  int replies = 0;
  loses = [&](std::string_view message) {
    return message.find("red") != message.npos && ++replies <= 4;
  };

  EXPECT_NE(brief_outcome(create().join(coloured("blue"))), "ok");
}

TEST_P(Starts, AListenerThatNeverRepliesOnlyDelaysTheStart) {
  create();
  const TimePoint before = loop.now();

  EXPECT_EQ(brief_outcome(create().join()), "ok");
  EXPECT_LE(loop.now() - before, CompatibilityCheck::kTimeout + 300ms);
}

TEST_P(Starts, AnUnreachableBrokerRefusesOnlyAReloadThatChangesASetting) {
  Node& node = create();
  ASSERT_EQ(brief_outcome(node.join(coloured("red"))), "ok");
  node.down = true;

  CompatibilityCheck& compatibility = *node.peers.compatibility();
  EXPECT_EQ(brief_outcome(compatibility.check_reload(coloured("blue"))),
            "cannot compare the new settings with the other nodes': down");
  EXPECT_EQ(brief_outcome(compatibility.check_reload({{"colour", "red"}, {"size", "1"}})), "ok");
}

}  // namespace
}  // namespace gyre::testing
