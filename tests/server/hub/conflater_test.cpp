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

class LatestTest : public ::testing::Test {
 protected:
  void add(Conflater& to, std::string_view letters) {
    for (const char& letter : letters) to.add(Packet::messages({&letter, 1}));
    peer.turn();
  }

  // The message `0` is stuck in the writer.
  void block() {
    peer.room = 0;
    add(*latest, "0");
  }

  void pass(Duration time) {
    loops.clock.advance(time);
    peer.pass(time);
  }

  std::string dispatch_from_medium() {
    peer.announce_room(FakeConnection::kPlenty);
    return unframed(peer.received());
  }

  ManualLoops loops;
  FakeConnection peer;
  std::optional<Conflater> latest{std::in_place, loops[0], peer.writer(), nullptr};
};

TEST_F(LatestTest, AShortHitchCostsNothing) {
  block();
  add(*latest, "abc");
  pass(Conflater::kMaxWait - 1ms);
  EXPECT_EQ(dispatch_from_medium(), "0 a b c ");
}

TEST_F(LatestTest, AClientThatIsBehindGetsTheNewestAndThenAllAgain) {
  block();
  add(*latest, "abc");
  pass(Conflater::kMaxWait);
  add(*latest, "de");
  EXPECT_EQ(dispatch_from_medium(), "0 e ");

  block();
  add(*latest, "fg");
  EXPECT_EQ(dispatch_from_medium(), "0 f g ");
}

TEST_F(LatestTest, ABurstReachesAPromptReaderWholeAndAStalledOneHardlyAtAll) {
  const auto burst = [this] {
    for (int i = 0; i < 1000; ++i) latest->add(Packet::messages(std::string(10'000, 'x')));
    add(*latest, "z");
  };
  burst();
  EXPECT_GT(peer.received().size(), 1000 * 10'000);

  peer.room = 0;
  burst();
  const std::string received = dispatch_from_medium();
  EXPECT_EQ(std::ranges::count(received, ' '), 5);  // The four that first pass 32 KiB, and `z`.
  EXPECT_TRUE(received.ends_with("z "));
  EXPECT_TRUE(peer.events.empty());
}

TEST_F(LatestTest, ChannelsTakeTurnsAtWhatRoomThereIs) {
  constexpr std::size_t kBytes = 40'000;
  Conflater other{loops[0], peer.writer(), nullptr};
  block();
  for (int round = 0; round < 6; ++round) {
    latest->add(Packet::messages(std::string(kBytes, 'a')));
    other.add(Packet::messages(std::string(kBytes, 'b')));
    peer.announce_room(kBytes + 2);  // For the rest of one frame, and most of the next.
  }
  std::string order = unframed(peer.received());
  order.erase(std::ranges::unique(order).begin(), order.end());
  EXPECT_EQ(order, "0 a b a b a b");
}

TEST_F(LatestTest, AClientThatTakesNothingHas30SecondsMoreThanTheWriteTimeout) {
  block();
  pass(31s - 1ms);
  peer.announce_room(1);
  pass(31s - 1ms);
  EXPECT_TRUE(peer.events.empty());
  pass(1ms);
  EXPECT_EQ(peer.events, std::vector{WriterEvent::timed_out});
}

// A kernel takes a little more into its last segment without ever reporting room.
TEST_F(LatestTest, RoomThatWasNotAnnouncedDoesNotDoubleThatWait) {
  block();
  peer.room = 1;
  pass(32s);
  EXPECT_EQ(peer.events, std::vector{WriterEvent::timed_out});
}

TEST_F(LatestTest, TheEndOfTheSubscriptionStartsAnOrdinaryWriteTimeout) {
  block();
  pass(20s);
  latest.reset();
  pass(999ms);
  EXPECT_TRUE(peer.events.empty());
  pass(1ms);
  EXPECT_EQ(peer.events, std::vector{WriterEvent::timed_out});
}

TEST_F(LatestTest, ACloseSendsTheNewestAndHasAWholeTimeoutForIt) {
  block();
  add(*latest, "abc");
  pass(20s);
  latest->flush();
  peer.writer().close(Writer::Pending::flush);
  pass(999ms);
  EXPECT_EQ(dispatch_from_medium(), "0 c ");
  EXPECT_EQ(peer.events, std::vector{WriterEvent::finished});
}

}  // namespace
}  // namespace gyre::testing
