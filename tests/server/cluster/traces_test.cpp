// Traces across nodes, under faults and timings that are slow to reach with real servers.

#include <memory>
#include <string>
#include <vector>

#include "proto/json_reader.hpp"
#include "server/cluster/trace_reader.hpp"
#include "tests/server/cluster/test_cluster.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using namespace cluster;

struct SharedTraces : ::testing::Test, TestCluster {
  using Lines = std::vector<std::string>;

  std::unique_ptr<TraceReader> open(Node& node) {
    return TraceReader::open(node.traces, loop, {.user = "ann"});
  }

  static void record(Node& node, std::string_view reason) {
    node.tracer.record({.kind = TraceEvent::Kind::close, .user = "ann", .reason = reason});
  }

  // The kind, the node and the reason.
  static std::string summarize(std::string_view line) {
    std::string summary;
    proto::JsonReader json{line};
    json.enter_object();
    for (std::string value; json.next_key();) {
      if (json.key_is("kind") || json.key_is("node") || json.key_is("reason")) {
        json.read(value);
        summary += (summary.empty() ? "" : " ") + value;
      } else {
        json.skip();
      }
    }
    return summary;
  }

  Lines read(TraceReader& from, Duration duration = 1s) {
    Lines lines;
    for (const TimePoint end = loop.now() + duration; loop.now() < end;) {
      for (const std::string& line : finish(from.next())) lines.push_back(summarize(line));
    }
    return lines;
  }
  Lines read(Duration duration = 1s) { return read(*reader, duration); }

  void SetUp() override { ASSERT_EQ(read(), (Lines{"start n0", "start n1"})); }

  Node& a = add();
  Node& b = add();
  std::unique_ptr<TraceReader> reader = open(a);
};

TEST_F(SharedTraces, EventsOfAllNodesComeInOrderOfTime) {
  for (Node* node : {&b, &a, &b}) {
    record(*node, "x");
    loops.pass(1ms);
  }
  EXPECT_EQ(read(), (Lines{"close n1 x", "close n0 x", "close n1 x"}));
}

TEST_F(SharedTraces, ANodeThatJoinsIsTracedAndOneThatLeavesIsReported) {
  Node& c = add();
  EXPECT_EQ(read(), Lines{"start n2"});
  c.peers.leave();
  EXPECT_EQ(read(), Lines{"gap n2 the node has stopped, or cannot be heard"});
}

TEST_F(SharedTraces, EndsAtOnceWithItsReader) {
  reader.reset();
  loops.settle();
  EXPECT_FALSE(a.tracer.is_on());
  EXPECT_FALSE(b.tracer.is_on());
}

TEST_F(SharedTraces, EndsWithItsLeaseIfTheReadersNodeIsGone) {
  a.down = true;
  loops.pass(Traces::kLease - 1s);
  EXPECT_TRUE(b.tracer.is_on());
  loops.pass(1s);
  EXPECT_FALSE(b.tracer.is_on());
}

TEST_F(SharedTraces, AReaderThatPausedForLongerThanTheLeaseIsTold) {
  loops.pass(Traces::kLease + 1s);
  EXPECT_EQ(read(), (Lines{"gap n0 the reader fell behind, or an answer was lost", "start n0",
                           "gap n1 the reader fell behind, or an answer was lost", "start n1"}));
}

TEST_F(SharedTraces, ALostAnswerIsReportedAndHoldsUpNoOtherNode) {
  loses = [](std::string_view message) { return message.find("lost") != std::string_view::npos; };
  record(b, "lost");
  EXPECT_EQ(read(), Lines{});
  record(a, "here");
  record(b, "later");
  EXPECT_EQ(read(), Lines{"close n0 here"});
  EXPECT_EQ(read(Peers::kAnswerTimeout),
            (Lines{"gap n1 node n1 did not answer within 10 s", "start n1", "close n1 later"}));
}

TEST_F(SharedTraces, ANodeThatIsCutOffSaysSo) {
  a.down = true;
  loops.pass(10s);
  const auto late = open(a);
  EXPECT_EQ(read(*late), (Lines{"gap n0 this node is cut off from the others", "start n0"}));
  a.reconnect();
  EXPECT_EQ(read(*late), Lines{"start n1"});
}

TEST_F(SharedTraces, ANodeOfAnEarlierReleaseIsReportedAndNeverAsked) {
  Envelope announcement = envelope_of(Announcement{.name = "old", .protocol = kProtocolVersion});
  announcement.from = "old-id";
  a.listener->on_control(kFormatVersion + encode(announcement));
  b.peers.leave();

  int questions = 0;
  loses = [&](std::string_view message) {
    questions += decode<Envelope>(message.substr(1))->kind == TraceQuestion::kKind;
    return false;
  };
  EXPECT_EQ(read(), (Lines{"gap n1 the node has stopped, or cannot be heard",
                           "gap old the node runs a release that cannot be traced"}));
  reader.reset();
  loops.settle();
  EXPECT_EQ(questions, 0);
}

TEST_F(SharedTraces, ReadersAndRecordedTracesAreBounded) {
  static_assert(Traces::kMaxRecorded == 4 * Traces::kMaxReaders);
  const std::vector<Node*> full{&a, &b, &add(), &add()};
  Node& last = add();
  read();
  std::vector<std::unique_ptr<TraceReader>> readers;
  for (Node* node : full) {
    while (auto opened = open(*node)) {
      finish(opened->next());
      readers.push_back(std::move(opened));
    }
  }
  EXPECT_EQ(readers.size() + 1, Traces::kMaxRecorded);

  const auto refused = open(last);
  const Lines problems = read(*refused);
  ASSERT_EQ(problems.size(), nodes.size());
  EXPECT_EQ(problems.front(), "gap n4 it records 32 traces already");
  readers.pop_back();
  EXPECT_EQ(read(*refused).size(), nodes.size());
  EXPECT_NE(open(*full.back()), nullptr);
}

}  // namespace
}  // namespace gyre::testing
