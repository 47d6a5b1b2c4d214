// When a Writer writes, and how it cuts messages into frames.

#include <array>
#include <sstream>

#include <gtest/gtest.h>

#include "tests/writer/fake_connection.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kAll = WriterConfig::kUnlimited;

TEST(WriterFrames, HoldAtMostTheirLimitAndShareOneWrite) {
  const std::array<std::pair<std::size_t, std::string_view>, 6> cases{{{1, "[a][b][c][d][e]"},
                                                                       {2, "[a,b][c,d][e]"},
                                                                       {4, "[a,b,c,d][e]"},
                                                                       {5, "[a,b,c,d,e]"},
                                                                       {6, "[a,b,c,d,e]"},
                                                                       {kAll, "[a,b,c,d,e]"}}};
  for (const auto& [limit, frames] : cases) {
    FakeConnection connection{{.max_frame_messages = limit}};
    ASSERT_TRUE(connection.enqueue_each("abcde"));
    EXPECT_EQ(connection.writes, 0) << "an enqueue only enqueues";
    connection.turn();
    EXPECT_EQ(connection.received(), frames);
    EXPECT_EQ(connection.writes, 1);
  }
}

TEST(WriterFrames, CountTheMessagesOfARun) {
  FakeConnection connection{{.max_frame_messages = 3}};
  std::array packets{Packet::messages("a,b", 2), Packet::messages("c"), Packet::messages("d,e", 2),
                     Packet::messages("f,g", 2)};
  ASSERT_TRUE(connection.writer().enqueue_many(packets));
  connection.turn();
  EXPECT_EQ(connection.received(), "[a,b,c][d,e][f,g]");
}

TEST(WriterFrames, VerbatimBytesGoBetweenThem) {
  FakeConnection connection;
  std::array packets{Packet::verbatim("hello"), Packet::messages("a"), Packet::messages("b"),
                     Packet::verbatim("pong"), Packet::messages("c")};
  ASSERT_TRUE(connection.writer().enqueue_many(packets));
  connection.turn();
  EXPECT_EQ(connection.received(), "hello[a,b]pong[c]");
}

TEST(WriterFrames, AreGatheredOnlyUpToTheLengthOfAWrite) {
  for (const auto& [write_bytes, writes] : {std::pair{6U, 3}, {7U, 2}}) {
    FakeConnection connection{{.max_frame_messages = 1, .write_bytes = write_bytes}};
    connection.enqueue_each("abcdef");
    connection.turn();
    EXPECT_EQ(connection.received(), "[a][b][c][d][e][f]");
    EXPECT_EQ(connection.writes, writes);
  }
}

TEST(WriterModes, OnlyTheFirstEnqueueAfterAWriteAsksForATurn) {
  for (const WriterConfig& mode : every_flush_mode()) {
    FakeConnection connection{mode};
    for (int round = 1; round <= 3; ++round) {
      connection.enqueue_each("ab");
      connection.enqueue_each("c");
      connection.pass(mode.write_delay);
      EXPECT_EQ(unframed(connection.received()), "a b c ");
      EXPECT_EQ(connection.poll_requests, round);
    }
  }
}

TEST(WriterModes, IdleWriterHasNoTimerAndWritesNothing) {
  for (const WriterConfig& mode : every_flush_mode()) {
    FakeConnection connection{mode};
    EXPECT_TRUE(connection.writer().enqueue_many({}));
    connection.pass(1min);
    EXPECT_EQ(connection.writes, 0);
    connection.enqueue_each("abcdefg");
    connection.pass(1min);
    EXPECT_FALSE(connection.has_timer());
  }
}

TEST(WriterModes, FlushDoesNotWaitForTheDelay) {
  for (const WriterConfig& mode : every_flush_mode()) {
    FakeConnection connection{mode};
    connection.enqueue("a");
    connection.writer().flush();
    EXPECT_EQ(connection.received(), "[a]");
    connection.enqueue("b");
    connection.pass(mode.write_delay);
    EXPECT_EQ(connection.received(), "[b]");
  }
}

TEST(WriterModes, DelayCountsFromTheFirstMessage) {
  for (const bool timer : {false, true}) {
    FakeConnection connection{{.write_delay = 10ms, .write_with_timer = timer}};
    connection.pass(3ms);
    connection.enqueue("a");
    connection.pass(6ms);
    connection.enqueue("b");
    connection.pass(4ms - 1ns);
    EXPECT_EQ(connection.received(), "");
    connection.pass(1ns);
    EXPECT_EQ(connection.received(), "[a,b]");
  }
}

TEST(WriterModes, DelayIsSkippedForFullFramesButNotForTheRest) {
  FakeConnection connection{{.max_frame_messages = 2, .write_delay = 10ms}};
  connection.enqueue_each("ab");
  connection.turn();
  EXPECT_EQ(connection.received(), "[a,b]");

  connection.enqueue_each("cdefg");
  connection.pass(10ms - 1ns);
  EXPECT_EQ(connection.received(), "[c,d][e,f]");
  connection.pass(1ns);
  EXPECT_EQ(connection.received(), "[g]");
}

TEST(WriterModes, TimerWaitsEvenForAFullFrameAndAgainForTheRest) {
  FakeConnection connection{
      {.max_frame_messages = 2, .write_delay = 10ms, .write_with_timer = true}};
  connection.enqueue_each("abcde");
  connection.pass(10ms - 1ns);
  EXPECT_EQ(connection.received(), "");
  connection.pass(1ns);
  EXPECT_EQ(connection.received(), "[a,b][c,d]");

  connection.enqueue("f");
  connection.pass(10ms - 1ns);
  EXPECT_EQ(connection.received(), "");
  connection.pass(1ns);
  EXPECT_EQ(connection.received(), "[e,f]");
  EXPECT_EQ(connection.poll_requests, 1) << "an armed timer spares producers the request";
}

TEST(WriterModes, TimerWithoutADelayIsNoTimer) {
  FakeConnection connection{{.write_with_timer = true}};
  connection.enqueue_each("ab");
  connection.turn();
  EXPECT_EQ(connection.received(), "[a,b]");
}

TEST(WriterShrinking, WaitsForTheDelayAfterTheLastWrite) {
  for (const WriterConfig& mode : every_flush_mode({.max_frame_messages = kAll})) {
    FakeConnection connection{mode};
    EXPECT_EQ(connection.writer().queue_capacity(), 0U);
    connection.enqueue_each("abcdefgh");
    connection.pass(500ms);
    connection.enqueue("i");
    connection.pass(mode.write_delay + 1s - 1ns);
    EXPECT_EQ(connection.writer().queue_capacity(), 8U);
    connection.pass(1ns);
    EXPECT_EQ(connection.writer().queue_capacity(), 2U);
  }
}

TEST(WriterShrinking, NegativeDelayShrinksWithEveryWrite) {
  for (const WriterConfig& mode :
       every_flush_mode({.queue = {.initial_capacity = 4, .shrink_delay = -1s}})) {
    FakeConnection connection{mode};
    connection.enqueue_each("abcdefghi");
    EXPECT_EQ(connection.writer().queue_capacity(), 16U);
    connection.pass(mode.write_delay);
    EXPECT_EQ(connection.writer().queue_capacity(), 4U);
    EXPECT_FALSE(connection.has_timer());
  }
}

constexpr int kProducers = 4;
constexpr int kEach = 900;

// Messages are "PRODUCER SEQUENCE". Of every three, one goes alone and two as a batch.
void produce(Writer& writer, int id) {
  const auto packet = [id](int sequence) {
    return Packet::messages(std::to_string(id) + " " + std::to_string(sequence));
  };
  for (int i = 0; i < kEach; i += 3) {
    std::array pair{packet(i + 1), packet(i + 2)};
    EXPECT_TRUE(writer.enqueue(packet(i)));
    EXPECT_TRUE(writer.enqueue_many(pair));
  }
}

// The consumer acts only on the writer's requests, so a lost one leaves messages behind.
TEST(WriterThreads, EveryProducersMessagesAreWrittenOnceAndInOrder) {
  for (const WriterConfig& mode : every_flush_mode({.write_timeout = 24h})) {
    FakeConnection connection{mode};
    std::atomic<int> running = kProducers;
    std::array<std::jthread, kProducers> producers;
    for (int id = 0; id < kProducers; ++id) {
      producers[id] = std::jthread{[&, id] {
        produce(connection.writer(), id);
        --running;
      }};
    }
    while (running > 0) {
      connection.announce_room(100);
      connection.pass(4ms);
    }
    connection.announce_room(FakeConnection::kPlenty);
    connection.pass(2 * mode.write_delay);

    std::istringstream messages{unframed(connection.received())};
    std::array<int, kProducers> next{};
    for (int id = 0, sequence = 0, previous = -1; messages >> id >> sequence; previous = id) {
      ASSERT_EQ(sequence, next.at(id)++);
      ASSERT_TRUE(sequence % 3 != 2 || previous == id) << "a batch was split";
    }
    EXPECT_EQ(next, (std::array{kEach, kEach, kEach, kEach}));
  }
}

TEST(WriterThreads, CloseWritesExactlyWhatWasAccepted) {
  for (int round = 0; round < 10; ++round) {
    for (const WriterConfig& mode : every_flush_mode()) {
      FakeConnection connection{mode};
      std::atomic<int> accepted = 0;
      {
        std::array<std::jthread, kProducers> producers;
        for (std::jthread& producer : producers) {
          producer = std::jthread{[&] {
            for (int i = 0; i < kEach && connection.enqueue("m"); ++i) ++accepted;
          }};
        }
        while (accepted < 20) connection.pass(4ms);
        connection.writer().close(Writer::Pending::flush, Packet::verbatim("bye"));
      }
      connection.turn();
      const std::string received = connection.received();
      EXPECT_EQ(std::ranges::count(received, 'm'), accepted);
      EXPECT_TRUE(received.ends_with("]bye"));
      EXPECT_EQ(connection.events, std::vector{WriterEvent::finished});
    }
  }
}

}  // namespace
}  // namespace gyre::testing
