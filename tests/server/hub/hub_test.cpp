#include "server/hub/hub.hpp"

#include <deque>

#include <gtest/gtest.h>

#include "server/engine/memory_broker.hpp"
#include "server/hub/subscriber.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

// A connection that keeps the very packets it is given.
class Recorder final : private Sink, private Framing, public LoopWriter {
 public:
  Recorder(Loop& loop, const WriterConfig& config) : LoopWriter{loop, config, *this, *this} {}

  mutable std::vector<Packet> packets;

 private:
  std::optional<std::size_t> write(std::string_view bytes) override { return bytes.size(); }
  void await_writable() override {}
  void append_frame(std::string& out, std::span<const Packet> frame) const override {
    packets.insert(packets.end(), frame.begin(), frame.end());
    out += '.';
  }
  void on_writer_event(WriterEvent /*event*/) override { ADD_FAILURE() << "the writer ended"; }
};

class Member final : public Subscriber {
 public:
  Member(Hub& hub, Recorder& connection, ChannelRef channel, Dialect dialect = Dialect::json,
         Terms terms = {})
      : Subscriber{connection.loop(), connection.writer(), dialect}, hub_{hub} {
    const Loop::Scope scope{loop()};
    hub_.attach(*this, channel);
    hub_.count_in(*this);
    go_live(std::move(terms), channel.options);
  }

  ~Member() {
    const Loop::Scope scope{loop()};
    hub_.detach(*this);
  }

 private:
  void on_fault(Fault /*fault*/) override { ADD_FAILURE() << "the subscription failed"; }

  Hub& hub_;
};

class HubTest : public ::testing::Test {
 protected:
  void TearDown() override { loops.settle(); }

  void publish(std::string_view channel, std::string data = "1", const PublishOptions& how = {}) {
    broker.publish(channel, {.data = std::move(data)}, how, [](const auto&) {});
  }

  static std::vector<std::uint32_t> counts(const Recorder& connection) {
    std::vector<std::uint32_t> messages;
    messages.reserve(connection.packets.size());
    for (const Packet& packet : connection.packets) messages.push_back(packet.message_count());
    return messages;
  }

  static bool share_bytes(const Recorder& one, const Recorder& other) {
    return one.packets.back().bytes().data() == other.packets.back().bytes().data();
  }

  config::Client config;
  config::ChannelOptions options;
  WriterConfig writer;
  ManualLoops loops{2};
  MemoryBroker broker{loops.clock};
  Hub hub{config, loops.group, broker};
  Recorder near{loops[0], writer};
  Recorder far{loops[1], writer};
};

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
  while (loops[0].has_room()) publish("bulk", std::string(100'000, '1'));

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
