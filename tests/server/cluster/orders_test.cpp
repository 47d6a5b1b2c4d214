// Orders under faults, at times that real servers make slow to reach.

#include <string>
#include <vector>

#include "server/cluster/delivery_gate.hpp"
#include "server/cluster/missed_orders.hpp"
#include "server/cluster/pending_orders.hpp"
#include "server/engine/memory/broker.hpp"
#include "tests/server/cluster/test_cluster.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using namespace cluster;

struct AcknowledgedOrders : ::testing::Test, TestCluster {
  AcknowledgedOrders() { loops.pass(1min); }

  Async<EngineResult<Done>> start(Node& sender, std::string text = "x") {
    return sender.peers.order(loop, Unsubscribe{{}, std::move(text)});
  }
  std::string outcome_of(Async<EngineResult<Done>> order) {
    const EngineResult<Done> result = finish(std::move(order));
    return result ? "ok" : result.error().message;
  }

  Node& a = add();
  Node& b = add();
  Node& c = add();
};

TEST_F(AcknowledgedOrders, TakeNoTimeInAHealthyCluster) {
  const TimePoint before = loop.now();
  EXPECT_EQ(outcome_of(start(a)), "ok");
  EXPECT_EQ(loop.now(), before);
  EXPECT_EQ(a.obeyed + '/' + b.obeyed + '/' + c.obeyed, "/x/x");
}

TEST_F(AcknowledgedOrders, TakeNoTimeJustAfterAStart) {
  const TimePoint before = loop.now();
  Node& d = add();
  EXPECT_EQ(outcome_of(start(d, "1")), "ok");
  EXPECT_EQ(outcome_of(start(a, "2")), "ok");
  EXPECT_EQ(loop.now(), before);
  EXPECT_EQ(c.obeyed + '/' + d.obeyed, "12/2");
}

TEST_F(AcknowledgedOrders, DoNotWaitForANodeThatIsStillStarting) {
  Node& d = nodes.emplace_back(*this, "d", true);
  ASSERT_TRUE(finish(d.peers.join(d.id)));
  d.deaf = true;
  EXPECT_EQ(outcome_of(start(a)), "ok");
}

TEST_F(AcknowledgedOrders, OfANewNodeWaitForOneThatWasDownDuringItsStart) {
  c.down = true;
  auto order = start(add());
  loops.pass(400ms);
  ASSERT_TRUE(order.running());

  c.mend();
  EXPECT_EQ(outcome_of(std::move(order)), "ok");
  EXPECT_EQ(c.obeyed, "x");
}

TEST_F(AcknowledgedOrders, AreRepeatedAsSoonAsTheReceiverIsBack) {
  c.down = true;
  auto order = start(a);
  loops.pass(400ms);
  ASSERT_TRUE(order.running());

  c.mend();
  loops.settle();
  ASSERT_FALSE(order.running());
  EXPECT_TRUE(order.await_resume());
  EXPECT_EQ(b.obeyed + '/' + c.obeyed, "x/x");
}

TEST_F(AcknowledgedOrders, OutlastAShortOutageOfTheSenderAndNotALongOne) {
  a.down = true;
  auto order = start(a);
  loops.pass(PendingOrders::kMaxRefusal - 200ms);
  a.mend();
  EXPECT_EQ(outcome_of(std::move(order)), "ok");

  a.down = true;
  const TimePoint before = loop.now();
  EXPECT_EQ(outcome_of(start(a, "y")), "down");
  EXPECT_LE(loop.now() - before, PendingOrders::kMaxRefusal + 200ms);
  EXPECT_EQ(b.obeyed, "x");
}

TEST_F(AcknowledgedOrders, AreCarriedOutOnceWhenTheirAcknowledgementsAreLost) {
  int answers = 0;
  loses = [&](std::string_view message) {
    return message.find(kAnswerKind) != message.npos && ++answers <= 4;
  };
  auto first = start(a, "1");
  auto second = start(a, "2");
  EXPECT_EQ(outcome_of(std::move(first)), "ok");
  EXPECT_EQ(outcome_of(std::move(second)), "ok");
  EXPECT_GT(answers, 4);
  EXPECT_EQ(b.obeyed + '/' + c.obeyed, "12/12");
}

TEST_F(AcknowledgedOrders, FailIfANodeDoesNotAnswerAndStillReachTheRest) {
  b.deaf = true;
  c.down = true;
  auto order = start(a);
  loops.pass(1s);
  c.mend();
  EXPECT_EQ(outcome_of(std::move(order)), "node n1 did not acknowledge the order within 10 s");
  EXPECT_EQ(c.obeyed, "x");
}

TEST_F(AcknowledgedOrders, FailIfANodeCannotCarryThemOut) {
  c.refuses = true;
  EXPECT_EQ(outcome_of(start(a)), "node n2: no");
}

TEST_F(AcknowledgedOrders, WaitForANodeThatJoinedWhileTheSenderWasDeaf) {
  a.deaf = true;
  Node& d = add();
  d.refuses = true;
  auto order = start(a);
  loops.settle();
  a.mend();
  EXPECT_EQ(outcome_of(std::move(order)), "node n3: no");
  EXPECT_EQ(d.obeyed, "x");
}

TEST_F(AcknowledgedOrders, DoNotWaitForANodeThatHasLeft) {
  c.deaf = true;
  auto order = start(a);
  loops.settle();
  c.peers.leave();
  loops.settle();
  ASSERT_FALSE(order.running());
  EXPECT_TRUE(order.await_resume());
}

TEST(StartWithoutAStore, OutlastsANodeThatDiesBeforeItHasListedItsBans) {
  TestCluster net;
  auto& dying = net.add(false);
  auto& starting = net.nodes.emplace_back(net, "starting", false);
  ASSERT_TRUE(net.finish(starting.join()));
  dying.down = true;
  EXPECT_TRUE(net.finish(starting.shared.load()));
}

TEST(KeptOrders, IncludeThoseOfANewNodeForOneThatItHadNeverHeard) {
  TestCluster net;
  auto& a = net.add();
  a.down = true;
  auto& b = net.nodes.emplace_back(net, "b", true);
  MissedOrders missed{b.peers, b.clients};
  ASSERT_TRUE(net.finish(b.join()));
  missed.keep(as_missed_order(Disconnect{{.user = "ann"}}));

  a.mend();
  const auto lists = net.finish(a.peers.ask(net.loop, MissedOrdersQuestion{a.id}));
  EXPECT_EQ(lists->at(0).orders.at(0).whom.user, "ann");
}

TEST(KeptOrders, AreNoneWhenNodesStartInAHealthyCluster) {
  TestCluster net;
  auto& older = net.add();
  auto& keeper = net.nodes.emplace_back(net, "keeper", true);
  MissedOrders missed{keeper.peers, keeper.clients};
  ASSERT_TRUE(net.finish(keeper.join()));
  missed.keep(as_missed_order(Subscribe{{.user = "ann"}}));
  auto& newer = net.add();

  for (auto* asker : {&older, &newer}) {
    const auto question = MissedOrdersQuestion{asker->id};
    const auto lists = net.finish(asker->peers.ask(net.loop, question, keeper.id));
    EXPECT_TRUE(lists->at(0).orders.empty()) << asker->id;
  }
}

TEST(KeptOrders, GiveWayToClosingEverythingWhenThereAreTooMany) {
  TestCluster net;
  auto& a = net.nodes.emplace_back(net, "a", true);
  MissedOrders missed{a.peers, a.clients};
  ASSERT_TRUE(net.finish(a.join()));
  auto& b = net.add();
  const auto actions_kept = [&] {
    b.mend();
    const auto lists = net.finish(b.peers.ask(net.loop, MissedOrdersQuestion{b.id}));
    std::vector<std::uint32_t> actions;
    for (const MissedOrder& order : lists->at(0).orders) actions.push_back(order.action);
    return actions;
  };
  const auto keep_while_forgotten = [&](std::size_t bytes) {
    b.down = true;
    net.loops.pass(Roster::kMaxSilence + 1s);
    missed.keep(as_missed_order(Unsubscribe{{}, std::string(bytes, 'x')}));
  };

  missed.keep(as_missed_order(Disconnect{}));
  EXPECT_TRUE(actions_kept().empty());
  keep_while_forgotten(MissedOrders::kMaxBytesPerNode / 2);
  EXPECT_EQ(actions_kept(), std::vector<std::uint32_t>{MissedOrder::unsubscribe});
  keep_while_forgotten(MissedOrders::kMaxBytesPerNode / 2);
  EXPECT_EQ(actions_kept(), std::vector<std::uint32_t>{MissedOrder::reconnect_all});
}

struct HeldEvents : ::testing::Test, BrokerListener {
  HeldEvents() { gate.start(*this); }

  void on_event(ChannelEvent event, Wakeups& /*wakeups*/) override {
    seen += event.channel + (event.kind == ChannelEvent::Kind::gap ? "! " : " ");
  }
  void publish(std::string_view channel, std::size_t bytes = 1) {
    gate.subscribe(channel, [](const auto& /*result*/) {});
    gate.publish(channel, {.data = std::string(bytes, '1')}, {}, [](const auto& /*result*/) {});
  }

  ManualClock clock;
  MemoryBroker broker{clock};
  DeliveryGate gate{broker, clock};
  std::string seen;
};

TEST_F(HeldEvents, PassUntilTheDeadlineAndThenWaitInOrder) {
  gate.open_until(clock.now() + 7s);
  clock.advance(7s - 1ms);
  publish("a");
  clock.advance(1ms);
  publish("b");
  publish("c");
  EXPECT_EQ(seen, "a ");

  gate.open_until(clock.now() + 7s);
  publish("d");
  EXPECT_EQ(seen, "a b c d ");
}

TEST_F(HeldEvents, CanBeReleasedOneAtATimeAndAreNotOvertaken) {
  gate.open_until(clock.now());
  publish("a");
  publish("b");

  EXPECT_TRUE(gate.release_oldest());
  publish("c");
  EXPECT_EQ(seen, "a ");
  while (gate.release_oldest()) EXPECT_FALSE(gate.is_open());
  EXPECT_EQ(seen, "a b c ");
}

TEST_F(HeldEvents, BecomeGapsPastTheBound) {
  gate.open_until(clock.now());
  publish("a");
  publish("b", DeliveryGate::max_held_bytes());
  publish("a");

  gate.open_until(clock.now() + 7s);
  EXPECT_EQ(seen, "a a! b! ");
}

}  // namespace
}  // namespace gyre::testing
