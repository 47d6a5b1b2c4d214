#include "server/hub/conflater.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"
#include "tests/writer/fake_connection.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class ConflaterTest : public ::testing::Test {
 protected:
  void add(Conflater& to, std::string_view letters) {
    for (const char& letter : letters) EXPECT_TRUE(to.add(Packet::messages({&letter, 1})));
    peer.turn();
  }

  // The message `0` is stuck in the writer.
  void block() {
    peer.room = 0;
    add(*conflater, "0");
  }

  void pass(Duration time) {
    loops.clock.advance(time);
    peer.pass(time);
  }

  std::string read_all() {
    peer.announce_room(FakeConnection::kPlenty);
    return unframed(peer.received());
  }

  ManualLoops loops;
  FakeConnection peer;
  std::size_t skipped = 0;
  const SkipListener count_skips = [this](std::size_t count) { skipped += count; };
  std::optional<Conflater> conflater{std::in_place,        loops[0],   peer.writer(), nullptr,
                                     metrics::Transport{}, count_skips};
};

TEST_F(ConflaterTest, AShortStallSkipsNothing) {
  block();
  add(*conflater, "abc");
  pass(Conflater::kMaxWait - 1ms);
  EXPECT_EQ(read_all(), "0 a b c ");
}

TEST_F(ConflaterTest, AClientThatIsBehindGetsTheNewestAndThenAllAgain) {
  block();
  add(*conflater, "abc");
  pass(Conflater::kMaxWait);
  add(*conflater, "de");
  EXPECT_EQ(read_all(), "0 e ");
  EXPECT_EQ(skipped, 4);

  block();
  add(*conflater, "fg");
  EXPECT_EQ(read_all(), "0 f g ");
}

TEST_F(ConflaterTest, AClientThatIsBehindGetsTheNewestOfEachKeyInTheOrderOfThoseChanges) {
  block();
  pass(Conflater::kMaxWait);
  for (const std::string change : {"a1", "b1", "c1", "a2", "c2"}) {
    EXPECT_TRUE(conflater->add(Packet::messages(change), change.substr(0, 1)));
  }
  pass(Conflater::kMaxWait);
  EXPECT_EQ(read_all(), "0 b1 a2 c2 ");
  EXPECT_EQ(skipped, 2);
}

TEST_F(ConflaterTest, MoreKeysThanTheWriterAndTheKernelWouldHoldAreRefused) {
  block();
  const Packet change = Packet::messages(std::string(10'000, 'x'));
  for (int i = 0; i < 2000; ++i) ASSERT_TRUE(conflater->add(change, std::to_string(i % 100)));

  int keys = 100;
  while (keys < 2000 && conflater->add(change, std::to_string(keys))) ++keys;
  EXPECT_GT(keys, 400);
  EXPECT_LT(keys, 600);
  EXPECT_EQ(read_all(), "0 ");
}

TEST_F(ConflaterTest, ABurstReachesAPromptReaderWholeAndAStalledOneHardlyAtAll) {
  const auto burst = [this] {
    for (int i = 0; i < 1000; ++i)
      EXPECT_TRUE(conflater->add(Packet::messages(std::string(10'000, 'x'))));
    add(*conflater, "z");
  };
  burst();
  EXPECT_GT(peer.received().size(), 1000 * 10'000);

  peer.room = 0;
  burst();
  const std::string received = read_all();
  EXPECT_EQ(std::ranges::count(received, ' '), 5);  // The four that first pass 32 KiB, and `z`.
  EXPECT_TRUE(received.ends_with("z "));
  EXPECT_TRUE(peer.events.empty());
}

TEST_F(ConflaterTest, ChannelsShareTheRoomInRotation) {
  constexpr std::size_t kBytes = 40'000;
  Conflater other{loops[0], peer.writer(), nullptr, {}, count_skips};
  block();
  for (int round = 0; round < 6; ++round) {
    EXPECT_TRUE(conflater->add(Packet::messages(std::string(kBytes, 'a'))));
    EXPECT_TRUE(other.add(Packet::messages(std::string(kBytes, 'b'))));
    peer.announce_room(kBytes + 2);  // For the rest of one frame, and most of the next.
  }
  std::string order = unframed(peer.received());
  order.erase(std::ranges::unique(order).begin(), order.end());
  EXPECT_EQ(order, "0 a b a b a b");
}

TEST_F(ConflaterTest, AClientThatTakesNothingHas30SecondsMoreThanTheWriteTimeout) {
  block();
  pass(31s - 1ms);
  peer.announce_room(1);
  pass(31s - 1ms);
  EXPECT_TRUE(peer.events.empty());
  pass(1ms);
  EXPECT_EQ(peer.events, std::vector{WriterEvent::timed_out});
}

// A kernel takes a little more into its last segment without ever reporting room.
TEST_F(ConflaterTest, RoomThatWasNotAnnouncedDoesNotDoubleThatWait) {
  block();
  peer.room = 1;
  pass(32s);
  EXPECT_EQ(peer.events, std::vector{WriterEvent::timed_out});
}

TEST_F(ConflaterTest, TheEndOfTheSubscriptionStartsAnOrdinaryWriteTimeout) {
  block();
  pass(20s);
  conflater.reset();
  pass(999ms);
  EXPECT_TRUE(peer.events.empty());
  pass(1ms);
  EXPECT_EQ(peer.events, std::vector{WriterEvent::timed_out});
}

TEST_F(ConflaterTest, ACloseSendsTheNewestAndHasAWholeTimeoutForIt) {
  block();
  add(*conflater, "abc");
  pass(20s);
  conflater->flush();
  peer.writer().close(Writer::Pending::flush);
  pass(999ms);
  EXPECT_EQ(read_all(), "0 c ");
  EXPECT_EQ(peer.events, std::vector{WriterEvent::finished});
}

}  // namespace
}  // namespace gyre::testing
