// Messages that are larger than a merged frame, or than the writer's whole limit.

#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/writer/fake_connection.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;

std::string frame_of(const std::string& message) { return '[' + message + ']'; }

// Leaves the writer at the start of `message`, with a peer that takes nothing.
void block_on(FakeConnection& connection, const std::string& message) {
  connection.room = 1;
  ASSERT_TRUE(connection.enqueue(message));
  connection.writer().flush();
  ASSERT_TRUE(connection.writer().blocked());
}

TEST(LargeMessage, OneOverTheLimitIsWrittenWholeBetweenSmallOnes) {
  const std::string large(3 * kMiB, 'L');
  for (const WriterConfig& mode : every_flush_mode()) {
    FakeConnection connection{mode};
    EXPECT_TRUE(connection.enqueue("a") && connection.enqueue(large) && connection.enqueue("b"));
    connection.pass(1min);
    EXPECT_TRUE(connection.received() == "[a]" + frame_of(large) + "[b]");
    EXPECT_TRUE(connection.events.empty());
    EXPECT_FALSE(connection.buffer_is_limited);
  }
}

TEST(LargeMessage, BlockedWriterKeepsNoCopy) {
  FakeConnection connection;
  block_on(connection, std::string(3 * kMiB, 'L'));
  connection.enqueue(std::string(kMiB, 'M'));
  EXPECT_EQ(connection.writer().stalled_bytes(), 4 * kMiB);
  EXPECT_EQ(connection.writer().stalled_small_bytes(), 64);  // One waiting packet's overhead.
  EXPECT_TRUE(connection.buffer_is_limited);
}

TEST(LargeMessage, TheWholeLimitMayWaitBehindIt) {
  FakeConnection connection;
  block_on(connection, std::string(3 * kMiB, 'L'));
  for (int i = 0; i < 1024; ++i) ASSERT_TRUE(connection.enqueue(std::string(kKiB, 's')));
  EXPECT_FALSE(connection.enqueue("s"));
  connection.turn();
  EXPECT_EQ(connection.events, std::vector{WriterEvent::slow});
}

TEST(LargeMessage, SixteenMayWaitAndASlowPeerGetsOnlyTheOneThatWasBegun) {
  const std::string large(2 * kMiB, 'L');
  const Packet packet = Packet::messages(large);
  FakeConnection connection;
  block_on(connection, large);
  for (int i = 0; i < 16; ++i) ASSERT_TRUE(connection.writer().enqueue(packet));
  EXPECT_FALSE(connection.writer().enqueue(packet));
  connection.turn();

  connection.writer().close(Writer::Pending::drop, Packet::verbatim("bye"));
  connection.announce_room(FakeConnection::kPlenty);
  EXPECT_TRUE(connection.received() == frame_of(large) + "bye");
}

TEST(LargeMessage, TheSinksFullBufferIsUsedBeforeThePeerIsCalledSlow) {
  FakeConnection connection;
  block_on(connection, std::string(kMiB, 'L'));
  connection.spare_buffer = 4 * kMiB;
  for (int i = 0; i < 3 * 1024; ++i) ASSERT_TRUE(connection.enqueue(std::string(kKiB, 's')));
}

TEST(LargeMessage, SteadyProgressIsEnoughHoweverLongItTakes) {
  const std::string large(8 * kMiB, 'L');
  FakeConnection connection;
  block_on(connection, large);
  EXPECT_FALSE(connection.writer().take_progress());
  while (connection.writer().blocked()) {
    connection.pass(900ms);
    connection.announce_room(16 * kKiB);
    ASSERT_TRUE(connection.writer().take_progress());
  }
  EXPECT_TRUE(connection.received() == frame_of(large));
  EXPECT_TRUE(connection.events.empty());
  EXPECT_FALSE(connection.buffer_is_limited);
}

TEST(LargeMessage, WithoutProgressThePeerHasLongerWhileItsSocketIsToldToKeepLittle) {
  for (const auto& [bytes, timeout] : {std::pair{256 * kKiB, 1s}, std::pair{3 * kMiB, 31s}}) {
    FakeConnection connection;
    block_on(connection, std::string(bytes, 'L'));
    connection.enqueue(std::string(3 * kMiB, 'M'));
    connection.pass(timeout - 1ns);
    EXPECT_TRUE(connection.events.empty());
    connection.pass(1ns);
    EXPECT_EQ(connection.events, std::vector{WriterEvent::timed_out});
  }
}

TEST(LargeMessage, AnyCutOfTheStreamKeepsItWhole) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    FakeConnection connection{{.max_queue_bytes = 64 * kMiB, .max_frame_messages = 1}};
    std::string expected;
    for (int step = 0; step < 60; ++step) {
      if (random() % 2 == 0) {
        const std::size_t size = random() % 3 == 0 ? random() % (400 * kKiB) : random() % 10;
        const std::string message(size + 1, static_cast<char>('a' + step % 26));
        ASSERT_TRUE(connection.enqueue(message));
        expected += frame_of(message);
      } else {
        // Often to within a byte or two of the end of the last frame.
        const std::size_t unsent = connection.writer().stalled_bytes();
        connection.announce_room(random() % 2 == 0 ? random() % (200 * kKiB) : unsent);
      }
    }
    connection.announce_room(FakeConnection::kPlenty);
    ASSERT_TRUE(connection.received() == expected) << "seed " << seed;
    ASSERT_TRUE(connection.scratch_is_clean());
  }
}

TEST(Merging, StopsAtItsBoundInBytes) {
  const std::string first(Packet::kMaxMergedBytes / 2, 'a');
  const std::string fits(Packet::kMaxMergedBytes / 2 - 1, 'b');
  FakeConnection connection;
  for (const std::string& message : {first, fits, first, first}) connection.enqueue(message);
  connection.turn();
  EXPECT_TRUE(connection.received() ==
              frame_of(first + ',' + fits) + frame_of(first) + frame_of(first));
}

}  // namespace
}  // namespace gyre::testing
