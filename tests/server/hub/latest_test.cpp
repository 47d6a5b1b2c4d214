#include "server/hub/latest.hpp"

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"
#include "tests/writer/fake_connection.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class LatestTest : public ::testing::Test {
 protected:
  void add(Latest& to, std::string_view letters) {
    for (const char& letter : letters) to.add(Packet::messages({&letter, 1}));
    peer.turn();
  }

  // The message `0` is stuck in the writer.
  void block() {
    peer.set_room(0);
    add(*latest, "0");
  }

  void pass(Duration time) {
    loops.clock.advance(time);
    peer.pass(time);
  }

  std::string resume() {
    peer.announce_room(FakeConnection::kPlenty);
    return unframed(peer.received());
  }

  ManualLoops loops;
  FakeConnection peer;
  std::optional<Latest> latest{std::in_place, loops[0], peer.writer(), nullptr};
};

TEST_F(LatestTest, AShortHitchCostsNothing) {
  block();
  add(*latest, "abc");
  pass(Latest::kPatience - 1ms);
  EXPECT_EQ(resume(), "0 a b c ");
}

TEST_F(LatestTest, AClientThatIsBehindGetsTheNewestAndThenAllAgain) {
  block();
  add(*latest, "abc");
  pass(Latest::kPatience);
  add(*latest, "de");
  EXPECT_EQ(resume(), "0 e ");

  block();
  add(*latest, "fg");
  EXPECT_EQ(resume(), "0 f g ");
}

TEST_F(LatestTest, ABurstReachesAPromptReaderWholeAndAStalledOneHardlyAtAll) {
  const auto burst = [this] {
    for (int i = 0; i < 1000; ++i) latest->add(Packet::messages(std::string(10'000, 'x')));
    add(*latest, "z");
  };
  burst();
  EXPECT_EQ(std::ranges::count(resume(), ' '), 1001);

  peer.set_room(0);
  burst();
  const std::string received = resume();
  EXPECT_EQ(std::ranges::count(received, ' '), 5);
  EXPECT_TRUE(received.ends_with("z "));
  EXPECT_TRUE(peer.events().empty());
}

TEST_F(LatestTest, ChannelsTakeTurnsAtWhatRoomThereIs) {
  Latest other{loops[0], peer.writer(), nullptr};
  block();
  for (int round = 0; round < 4; ++round) {
    latest->add(Packet::messages(std::string(40'000, 'a')));
    other.add(Packet::messages(std::string(40'000, 'b')));
    peer.announce_room(40'002);
  }
  const std::string received = peer.received();
  EXPECT_EQ(std::ranges::count(received, 'a') / 10'000, 7);
  EXPECT_EQ(std::ranges::count(received, 'b') / 10'000, 7 + 1);
}

TEST_F(LatestTest, TheWriteTimeoutRunsOnlyFromTheEndOfTheSubscription) {
  block();
  pass(1h);
  latest.reset();
  pass(999ms);
  EXPECT_TRUE(peer.events().empty());
  pass(1ms);
  EXPECT_EQ(peer.events(), std::vector{WriterEvent::timed_out});
}

TEST_F(LatestTest, ACloseSendsTheNewestAndHasAWholeTimeoutForIt) {
  block();
  add(*latest, "abc");
  pass(1h);
  latest->flush();
  peer.writer().close(Writer::Pending::flush);
  pass(999ms);
  EXPECT_EQ(resume(), "0 c ");
  EXPECT_EQ(peer.events(), std::vector{WriterEvent::finished});
}

}  // namespace
}  // namespace gyre::testing
