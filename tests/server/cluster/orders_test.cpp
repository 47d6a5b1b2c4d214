// Tests orders under faults and timings that are slow to reach with real servers.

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

  Node& a = add();
  Node& b = add();
  Node& c = add();
};

TEST_F(AcknowledgedOrders, TakeNoTimeInAHealthyCluster) {
  const TimePoint before = loop.now();
  EXPECT_EQ(outcome_of(start(a)), "ok");
  EXPECT_EQ(loop.now(), before);
  EXPECT_EQ(a.applied + '/' + b.applied + '/' + c.applied, "/x/x");
}

TEST_F(AcknowledgedOrders, TakeNoTimeJustAfterAStart) {
  const TimePoint before = loop.now();
  Node& d = add();
  EXPECT_EQ(outcome_of(start(d, "1")), "ok");
  EXPECT_EQ(outcome_of(start(a, "2")), "ok");
  EXPECT_EQ(loop.now(), before);
  EXPECT_EQ(c.applied + '/' + d.applied, "12/2");
}

TEST_F(AcknowledgedOrders, DoNotWaitForANodeThatIsStillStarting) {
  Node& d = create();
  ASSERT_TRUE(finish(d.peers.join(d.id)));
  d.deaf = true;
  EXPECT_EQ(outcome_of(start(a)), "ok");
}

TEST_F(AcknowledgedOrders, OfANewNodeWaitForOneThatWasDownDuringItsStart) {
  c.down = true;
  auto order = start(add());
  loops.pass(400ms);
  ASSERT_TRUE(order.running());

  c.reconnect();
  EXPECT_EQ(outcome_of(std::move(order)), "ok");
  EXPECT_EQ(c.applied, "x");
}

TEST_F(AcknowledgedOrders, AreRepeatedAsSoonAsTheReceiverIsBack) {
  c.down = true;
  auto order = start(a);
  loops.pass(400ms);
  ASSERT_TRUE(order.running());

  c.reconnect();
  loops.settle();
  ASSERT_FALSE(order.running());
  EXPECT_TRUE(order.await_resume());
  EXPECT_EQ(b.applied + '/' + c.applied, "x/x");
}

TEST_F(AcknowledgedOrders, OutlastAShortOutageOfTheSenderAndNotALongOne) {
  a.down = true;
  auto order = start(a);
  loops.pass(PendingOrders::kMaxRefusal - 200ms);
  a.reconnect();
  EXPECT_EQ(outcome_of(std::move(order)), "ok");

  a.down = true;
  const TimePoint before = loop.now();
  EXPECT_EQ(outcome_of(start(a, "y")), "down");
  EXPECT_LE(loop.now() - before, PendingOrders::kMaxRefusal + 200ms);
  EXPECT_EQ(b.applied, "x");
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
  EXPECT_EQ(b.applied + '/' + c.applied, "12/12");
}

TEST_F(AcknowledgedOrders, FailIfANodeDoesNotAnswerAndStillReachTheRest) {
  b.deaf = true;
  c.down = true;
  auto order = start(a);
  loops.pass(1s);
  c.reconnect();
  EXPECT_EQ(outcome_of(std::move(order)), "node n1 did not acknowledge the order within 10 s");
  EXPECT_EQ(c.applied, "x");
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
  a.reconnect();
  EXPECT_EQ(outcome_of(std::move(order)), "node n3: no");
  EXPECT_EQ(d.applied, "x");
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

struct StartWithoutAStore : ::testing::Test, TestCluster {};

TEST_F(StartWithoutAStore, OutlastsANodeThatDiesBeforeItHasListedItsBans) {
  auto& dying = add(false);
  auto& starting = create(false);
  ASSERT_TRUE(finish(starting.join()));
  dying.down = true;
  EXPECT_TRUE(finish(starting.shared.load()));
}

struct KeptOrders : ::testing::Test, TestCluster {
  /// Adds the node whose kept orders are in `missed`.
  Node& add_keeper() {
    Node& keeper = create();
    missed.emplace(keeper.peers, keeper.clients);
    EXPECT_TRUE(finish(keeper.join()));
    return keeper;
  }

  std::optional<MissedOrders> missed;
};

TEST_F(KeptOrders, IncludeThoseOfANewNodeForOneThatItHadNeverHeard) {
  auto& a = add();
  a.down = true;
  add_keeper();
  missed->keep(as_missed_order(Disconnect{{.user = "ann"}}));

  a.reconnect();
  const auto lists = finish(a.peers.ask(loop, MissedOrdersQuestion{a.id}));
  EXPECT_EQ(lists->at(0).orders.at(0).whom.user, "ann");
}

TEST_F(KeptOrders, AreNoneWhenNodesStartInAHealthyCluster) {
  auto& older = add();
  auto& keeper = add_keeper();
  missed->keep(as_missed_order(Subscribe{{.user = "ann"}}));
  auto& newer = add();

  for (auto* asker : {&older, &newer}) {
    const auto question = MissedOrdersQuestion{asker->id};
    const auto lists = finish(asker->peers.ask(loop, question, keeper.id));
    EXPECT_TRUE(lists->at(0).orders.empty()) << asker->id;
  }
}

TEST_F(KeptOrders, GiveWayToClosingEverythingWhenThereAreTooMany) {
  add_keeper();
  auto& b = add();
  const auto actions_kept = [&] {
    b.reconnect();
    const auto lists = finish(b.peers.ask(loop, MissedOrdersQuestion{b.id}));
    std::vector<std::uint32_t> actions;
    for (const MissedOrder& order : lists->at(0).orders) actions.push_back(order.action);
    return actions;
  };
  const auto keep_while_forgotten = [&](std::size_t bytes) {
    b.down = true;
    loops.pass(Roster::kMaxSilence + 1s);
    missed->keep(as_missed_order(Unsubscribe{{}, std::string(bytes, 'x')}));
  };

  missed->keep(as_missed_order(Disconnect{}));
  EXPECT_TRUE(actions_kept().empty());
  keep_while_forgotten(MissedOrders::kMaxBytesPerNode / 2);
  EXPECT_EQ(actions_kept(), std::vector<std::uint32_t>{MissedOrder::unsubscribe});
  keep_while_forgotten(MissedOrders::kMaxBytesPerNode / 2);
  EXPECT_EQ(actions_kept(), std::vector<std::uint32_t>{MissedOrder::reconnect_all});
}

/// Reports each publication for the one pattern that is followed, and does nothing else.
struct RemoteBroker final : Broker {
  void start(BrokerListener& to) override { listener = &to; }
  void subscribe_pattern(std::string_view pattern, EngineCompletion<Done> /*done*/) override {
    followed = pattern;
  }
  void unsubscribe_pattern(std::string_view /*pattern*/) override { followed.clear(); }
  void publish(std::string_view channel, proto::Publication publication, const PublishOptions&,
               EngineCompletion<proto::StreamPosition>) override {
    Wakeups wakeups;
    listener->on_event({.channel = std::string{channel},
                        .publication = std::make_shared<proto::Publication>(std::move(publication)),
                        .pattern = followed},
                       wakeups);
  }
  void subscribe(std::string_view, EngineCompletion<Done>) override {}
  void unsubscribe(std::string_view) override {}
  void publish_join_or_leave(ChannelEvent::Kind, std::string_view,
                             const proto::ClientInfo&) override {}
  void history(std::string_view, const HistoryQuery&, EngineCompletion<HistoryPage>) override {}
  void remove_history(std::string_view, EngineCompletion<Done>) override {}

  BrokerListener* listener = nullptr;
  std::string followed;
};

struct HeldEvents : ::testing::Test, BrokerListener {
  HeldEvents() { gate.start(*this); }

  void on_event(ChannelEvent event, Wakeups& /*wakeups*/) override {
    seen += event.pattern + event.channel + (event.kind == ChannelEvent::Kind::gap ? "! " : " ");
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

TEST_F(HeldEvents, OfAMapAreFollowedByAGapIfTheNodeSubscribesAfterThem) {
  const auto ignore = [](const auto& /*result*/) {};
  gate.open_until(clock.now());
  gate.subscribe("followed", ignore);
  gate.unsubscribe("map");
  publish("stream");
  for (const char* map : {"map", "followed"}) gate.publish(map, {.key = "k"}, {}, ignore);
  for (const char* channel : {"stream", "map"}) gate.subscribe(channel, ignore);

  gate.open_until(clock.now() + 7s);
  EXPECT_EQ(seen, "stream map followed map! ");
}

TEST_F(HeldEvents, OfAPatternBecomeAGapOfThatPatternAlone) {
  RemoteBroker remote;
  DeliveryGate remote_gate{remote, clock};
  remote_gate.start(*this);
  remote_gate.subscribe_pattern("a*", [](const auto& /*result*/) {});
  remote_gate.open_until(clock.now());
  remote_gate.publish("ab", {.data = std::string(DeliveryGate::max_held_bytes(), '1')}, {}, {});
  remote_gate.unsubscribe_pattern("a*");

  remote_gate.open_until(clock.now() + 7s);
  EXPECT_EQ(seen, "a*! ");
  EXPECT_EQ(remote.followed, "");
}

}  // namespace
}  // namespace gyre::testing
