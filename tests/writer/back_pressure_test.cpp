// What a Writer does when its peer is slow, stuck or gone, and how it closes.

#include <array>
#include <random>

#include <gtest/gtest.h>

#include "tests/writer/fake_connection.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using enum WriterEvent;
using Pending = Writer::Pending;
using Events = std::vector<WriterEvent>;

constexpr std::size_t kPlenty = FakeConnection::kPlenty;

// A limit against which every message counts in full.
WriterConfig limit_of(std::size_t bytes) {
  return {.max_queue_bytes = bytes, .min_queue_messages = 1};
}

// Leaves the writer blocked on the last `unsent` bytes of the frame "[stuck]".
void block(FakeConnection& connection, std::size_t unsent) {
  connection.room = 7 - unsent;
  connection.enqueue("stuck");
  connection.writer().flush();
}

TEST(WriterLimit, LeavesOutWhatASinkRefusesForLackOfMemory) {
  FakeConnection connection{limit_of(10)};
  connection.withheld_bytes = 3;
  block(connection, 4);
  EXPECT_TRUE(connection.enqueue_each("abcdefghi"));
  EXPECT_FALSE(connection.enqueue("j"));
}

TEST(WriterLimit, WaitsLongerForASinkThatLacksMemory) {
  FakeConnection connection;
  connection.withheld_bytes = 3;
  block(connection, 4);
  connection.pass(30s);
  EXPECT_EQ(connection.events, Events{});
  connection.pass(1s);
  EXPECT_EQ(connection.events, Events{timed_out});
}

TEST(WriterLimit, CountsUnsentBytesAndIsPassedByOneMore) {
  for (const WriterConfig& mode : every_flush_mode(limit_of(10))) {
    FakeConnection connection{mode};
    block(connection, 4);
    EXPECT_TRUE(connection.enqueue_each("abcdef"));
    connection.pass(100ms);
    EXPECT_EQ(connection.events, Events{});

    EXPECT_FALSE(connection.enqueue("g"));
    EXPECT_EQ(connection.events, Events{}) << "never reported in the middle of a fan-out";
    EXPECT_FALSE(connection.enqueue("h"));
    connection.pass(100ms);
    EXPECT_EQ(connection.events, Events{slow});
  }
}

TEST(WriterLimit, BatchCountsAsAWhole) {
  for (const bool over : {false, true}) {
    FakeConnection connection{limit_of(10)};
    block(connection, 4);
    std::array packets{Packet::messages("abc"), Packet::messages(over ? "defg" : "def")};
    EXPECT_EQ(connection.writer().enqueue_many(packets), !over);
    connection.turn();
    EXPECT_EQ(connection.events, over ? Events{slow} : Events{});
  }
}

TEST(WriterLimit, OwnBatchingNeverCostsAPromptReaderItsConnection) {
  for (const WriterConfig& mode : every_flush_mode(limit_of(4))) {
    FakeConnection connection{mode};
    std::array packets{Packet::messages("1234"), Packet::messages("5678")};
    EXPECT_TRUE(connection.enqueue_each("abcdefg"));
    EXPECT_TRUE(connection.writer().enqueue_many(packets));
    connection.pass(1min);
    EXPECT_EQ(unframed(connection.received()), "a b c d e f g 1234 5678 ");
    EXPECT_EQ(connection.events, Events{});
  }
}

TEST(WriterLimit, PeerIsAskedAgainBeforeItIsCalledSlow) {
  FakeConnection connection{limit_of(10)};
  block(connection, 7);
  connection.room = kPlenty;
  EXPECT_TRUE(connection.enqueue("abcd"));
  EXPECT_EQ(connection.received(), "[stuck][abcd]");
}

TEST(WriterLimit, AnotherThreadJudgesWithoutWriting) {
  FakeConnection connection{limit_of(4)};
  std::thread{[&] {
    EXPECT_TRUE(connection.enqueue_each("abcd"));
    EXPECT_FALSE(connection.enqueue("e"));
  }}.join();
  connection.turn();
  EXPECT_EQ(connection.writes, 0);
  EXPECT_EQ(connection.events, Events{slow});
}

TEST(WriterLimit, SlowPeerGetsTheRestOfItsFrameAndTheLastPacket) {
  FakeConnection connection{limit_of(6)};
  block(connection, 4);
  EXPECT_FALSE(connection.enqueue_each("abc"));
  connection.turn();
  connection.writer().close(Pending::flush, Packet::verbatim("too slow"));
  connection.announce_room(kPlenty);
  EXPECT_EQ(connection.received(), "[stuck]too slow");
  EXPECT_EQ(connection.events, (Events{slow, finished}));
}

TEST(WriterPartialWrites, BlockedPeerIsLeftAloneUntilItHasRoom) {
  for (const WriterConfig& mode : every_flush_mode()) {
    FakeConnection connection{mode};
    block(connection, 4);
    connection.enqueue("a");
    connection.pass(100ms);
    EXPECT_EQ(connection.writes, 1);

    connection.announce_room(kPlenty);
    EXPECT_EQ(connection.received(), "[stuck][a]");
    connection.enqueue("b");
    connection.pass(mode.write_delay);
    EXPECT_EQ(connection.received(), "[b]");
  }
}

TEST(WriterPartialWrites, AnyCutOfTheStreamKeepsItWhole) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random{seed};
    const WriterConfig base{.max_frame_messages = 2 + random() % 4,
                            .write_timeout = 24h,
                            .write_bytes = 1 + random() % 40};
    for (const WriterConfig& mode : every_flush_mode(base)) {
      FakeConnection connection{mode};
      std::string expected;
      for (int step = 0; step < 200; ++step) {
        if (const auto choice = random() % 10; choice < 5) {
          ASSERT_TRUE(connection.enqueue(std::to_string(step)));
          expected += std::to_string(step) + " ";
        } else if (choice < 7) {
          connection.announce_room(random() % 30);
        } else if (choice < 9) {
          connection.pass(random() % 12 * 1ms);
        } else {
          connection.room = random() % 30;
          connection.writer().flush();
        }
        ASSERT_TRUE(connection.scratch_is_clean()) << "seed " << seed;
      }
      connection.announce_room(kPlenty);
      connection.pass(2 * mode.write_delay);
      ASSERT_EQ(unframed(connection.received()), expected) << "seed " << seed;
    }
  }
}

TEST(WriterTimeout, EndsAPeerThatTakesNothing) {
  for (const WriterConfig& mode : every_flush_mode()) {
    FakeConnection connection{mode};
    block(connection, 4);
    connection.pass(500ms);
    connection.enqueue("no progress");
    connection.announce_room(0);
    connection.pass(500ms - 1ns);
    EXPECT_EQ(connection.events, Events{});
    connection.pass(1ns);
    EXPECT_EQ(connection.events, Events{timed_out});
    EXPECT_FALSE(connection.enqueue("a"));
  }
}

TEST(WriterTimeout, EveryByteTakenRestartsIt) {
  FakeConnection connection;
  block(connection, 7);
  for (int i = 0; i < 5; ++i) {
    connection.pass(900ms);
    connection.announce_room(1);
  }
  connection.pass(1s - 1ns);
  EXPECT_EQ(connection.events, Events{});
  connection.pass(1ns);
  EXPECT_EQ(connection.events, Events{timed_out});
}

TEST(WriterTimeout, RoomThatWasNeverAnnouncedCountsAsProgress) {
  FakeConnection connection;
  block(connection, 7);
  connection.room = 1;
  connection.pass(2s - 1ns);
  EXPECT_EQ(connection.received(), "[");
  EXPECT_EQ(connection.events, Events{});
}

TEST(WriterTimeout, EndsWithTheBacklogAndStartsAfreshWithTheNext) {
  FakeConnection connection;
  block(connection, 4);
  connection.announce_room(kPlenty);
  connection.pass(900ms);
  block(connection, 4);
  connection.pass(1s - 1ns);
  connection.announce_room(kPlenty);
  connection.pass(1min);
  EXPECT_EQ(connection.events, Events{});
}

TEST(WriterFailure, FailedWriteEndsTheWriterOnce) {
  for (const bool is_blocked : {false, true}) {
    FakeConnection connection{{.max_frame_messages = 1, .write_bytes = 1}};
    if (is_blocked) block(connection, 4);
    connection.is_broken = true;
    connection.enqueue_each("abc");
    connection.announce_room(kPlenty);
    EXPECT_FALSE(connection.enqueue("d"));
    connection.writer().close(Pending::flush, Packet::verbatim("bye"));
    connection.pass(1min);
    EXPECT_EQ(connection.writes, is_blocked ? 2 : 1);
    EXPECT_EQ(connection.events, Events{broken});
    EXPECT_TRUE(connection.scratch_is_clean());
  }
}

TEST(WriterFailure, EnqueueWhoseFlushFailsIsRefused) {
  FakeConnection connection{limit_of(2)};
  connection.is_broken = true;
  EXPECT_TRUE(connection.enqueue_each("ab"));
  EXPECT_FALSE(connection.enqueue("c"));
  connection.turn();
  EXPECT_EQ(connection.events, Events{broken});
}

TEST(WriterClose, FlushesOrDropsTheQueueBeforeTheLastPacket) {
  for (const WriterConfig& mode : every_flush_mode()) {
    for (const Pending pending : {Pending::flush, Pending::drop}) {
      FakeConnection connection{mode};
      connection.enqueue_each("ab");
      connection.writer().close(pending, Packet::messages("bye"));
      EXPECT_EQ(unframed(connection.received()), pending == Pending::flush ? "a b bye " : "bye ");

      EXPECT_FALSE(connection.enqueue("late"));
      connection.writer().close(pending, Packet::messages("again"));
      connection.pass(1min);
      EXPECT_EQ(connection.received(), "");
      EXPECT_EQ(connection.events, Events{finished});
    }
  }
}

TEST(WriterClose, WithNothingToSayFinishesWithoutAWrite) {
  FakeConnection connection;
  connection.writer().close(Pending::flush);
  connection.turn();
  EXPECT_EQ(connection.writes, 0);
  EXPECT_EQ(connection.events, Events{finished});
}

TEST(WriterClose, LastPacketNeverLandsInsideAFrameAndFinishingWaitsForItsLastByte) {
  for (const Pending pending : {Pending::flush, Pending::drop}) {
    const std::string rest = pending == Pending::flush ? "uck][a]bye" : "uck]bye";
    FakeConnection connection;
    block(connection, 4);
    connection.enqueue("a");
    connection.writer().close(pending, Packet::verbatim("bye"));
    connection.announce_room(rest.size() - 1);
    EXPECT_EQ(connection.events, Events{});
    connection.announce_room(1);
    EXPECT_EQ(connection.received(), "[st" + rest);
    EXPECT_EQ(connection.events, Events{finished});
  }
}

TEST(WriterClose, StuckPeerCannotHoldItUp) {
  FakeConnection connection;
  connection.room = 0;
  connection.writer().close(Pending::flush, Packet::verbatim("bye"));
  connection.pass(1s);
  EXPECT_EQ(connection.events, Events{timed_out});
}

}  // namespace
}  // namespace gyre::testing
