#include "server/runtime/queue_budget.hpp"

#include <algorithm>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

// A connection whose peer takes only as many bytes as it has been given room for.
class Peer final : private Sink, private Framing, public LoopWriter {
 public:
  explicit Peer(Loop& loop) : LoopWriter{loop, kConfig, *this, *this} {}

  bool send(std::size_t bytes) { return send(Packet::messages(std::string(bytes, 'x'))); }

  bool send(const Packet& packet) {
    const Loop::Scope scope{loop()};
    const bool queued = writer().enqueue(packet);
    if (!writer().blocked()) writer().flush();
    return queued;
  }

  void read(std::size_t bytes) {
    const Loop::Scope scope{loop()};
    room_ = bytes;
    writer().on_writable();
  }

  std::size_t held() { return writer().stalled_bytes(); }

  bool evicted = false;
  std::size_t received = 0;

 private:
  static inline const WriterConfig kConfig{.max_queue_bytes = WriterConfig::kUnlimited};

  std::optional<std::size_t> write(std::string_view bytes) override {
    const std::size_t taken = std::min(room_, bytes.size());
    room_ -= taken;
    received += taken;
    return taken;
  }
  void await_writable() override {}
  void append_frame(std::string& out, std::span<const Packet> packets) const override {
    for (const Packet& packet : packets) out += packet.bytes();
  }
  FrameRest start_frame(std::string& /*out*/, const Packet& large) const override {
    return {.body = large.bytes()};
  }
  void on_writer_event(WriterEvent event) override { evicted = event == WriterEvent::evicted; }

  std::size_t room_ = 0;
};

TEST(QueueBudgetEvictions, KeepToTheTimeSlice) {
  ManualLoops loops{1, Duration{0}};
  QueueBudget budget{loops.group, 100'000};
  const Loop::Scope scope{loops[0]};
  std::deque<Peer> peers;
  for (int i = 0; i < 50; ++i) peers.emplace_back(loops[0]).send(1000);
  const auto holders = [&] { return std::ranges::count_if(peers, &Peer::held); };

  budget.set_limit(10'000);
  loops[0].turn();
  EXPECT_GE(holders(), 48);
  loops.settle();
  EXPECT_EQ(holders(), 10);
}

struct QueueBudgetTest : ::testing::Test {
  static constexpr std::size_t kLimit = 10'000;

  Peer& stalled(std::size_t loop, std::size_t bytes) {
    Peer& peer = peers.emplace_back(loops[loop]);
    peer.send(bytes);
    return peer;
  }

  std::vector<bool> evicted() {
    loops.settle();
    std::vector<bool> flags(peers.size());
    for (std::size_t i = 0; i < peers.size(); ++i) flags[i] = peers[i].evicted;
    return flags;
  }

  ManualLoops loops{2};
  QueueBudget budget{loops.group, kLimit};
  std::deque<Peer> peers;
};

TEST_F(QueueBudgetTest, OneByteTooManyEndsTheFurthestBehindOnAnyLoop) {
  stalled(0, 3000);
  stalled(1, 5000);
  stalled(0, 2000);
  EXPECT_EQ(evicted(), (std::vector{false, false, false}));
  stalled(0, 1);
  EXPECT_EQ(evicted(), (std::vector{false, true, false, false}));
}

TEST_F(QueueBudgetTest, GrowthAfterTheStallCountsAndIsFreedAtOnce) {
  Peer& peer = stalled(0, 1000);
  constexpr std::size_t kOverhead = 64;  // Of a waiting packet.
  for (int i = 0; i < 9; ++i) ASSERT_TRUE(peer.send(1000 - kOverhead));
  EXPECT_EQ(peer.writer().stalled_small_bytes(), kLimit);
  EXPECT_FALSE(peer.send(1000));
  EXPECT_EQ(peer.held(), 0);
  EXPECT_EQ(peer.writer().queue_capacity(), 0);
  EXPECT_EQ(evicted(), std::vector{true});
}

TEST_F(QueueBudgetTest, APeerThatKeepsUpIsNotCounted) {
  stalled(0, kLimit);
  Peer& prompt = peers.emplace_back(loops[0]);
  prompt.read(10 * kLimit);
  prompt.send(10 * kLimit);
  EXPECT_EQ(evicted(), (std::vector{false, false}));
  EXPECT_EQ(prompt.received, 10 * kLimit);
}

TEST_F(QueueBudgetTest, ReadingAndLeavingMakeRoom) {
  stalled(0, 6000).read(5000);
  stalled(1, 9000);
  EXPECT_EQ(evicted(), (std::vector{false, false}));
  peers.pop_back();
  stalled(0, 9000);
  EXPECT_EQ(evicted(), (std::vector{false, false}));
}

TEST_F(QueueBudgetTest, AVictimMayCatchUpOrLeaveBeforeItsLoopGetsToIt) {
  stalled(1, 6000);
  Peer& catching_up = stalled(1, 3000);
  stalled(0, 2000);
  peers.pop_front();
  catching_up.send(4000);
  stalled(0, 2000);
  catching_up.read(7000);
  EXPECT_EQ(evicted(), (std::vector{false, false, false}));
  EXPECT_EQ(catching_up.received, 7000);
}

TEST_F(QueueBudgetTest, ALowerLimitAppliesAtOnce) {
  stalled(0, 4000);
  stalled(1, 3000);
  stalled(0, 2000);
  budget.set_limit(2000);
  EXPECT_EQ(evicted(), (std::vector{true, true, false}));
}

TEST_F(QueueBudgetTest, AnyTrafficStaysWithinASixteenthOfTheLimit) {
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): to be replayed.
  for (int step = 0; step < 5000; ++step) {
    if (step % 25 == 0) stalled(random() % 2, 1);
    Peer& peer = peers[random() % peers.size()];
    if (random() % 4 == 0) {
      peer.read(random() % 1000);
    } else {
      peer.send(1 + (random() % 400));
    }
    loops.settle();
    std::size_t total = 0;
    for (Peer& one : peers) total += one.held();
    ASSERT_LE(total, kLimit + (kLimit / 16)) << "step " << step;
  }
  EXPECT_GT(std::ranges::count(evicted(), true), 0);
}

struct LargePacketBudgetTest : QueueBudgetTest {
  static constexpr std::size_t kLarge = 100'000;

  static Packet large_packet() { return Packet::messages(std::string(kLarge, 'x')); }

  // Adds peers, on both loops, that are blocked on one packet.
  void share(const Packet& packet, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) peers.emplace_back(loops[i % 2]).send(packet);
  }
};

TEST_F(LargePacketBudgetTest, CountsOnceUntilTheLastHolderHasSentIt) {
  budget.set_limit(kLarge + 1000);
  share(large_packet(), 1000);
  EXPECT_EQ(std::ranges::count(evicted(), true), 0);

  for (Peer& peer : peers) {
    ASSERT_EQ(budget.large_bytes(), kLarge);
    peer.read(kLarge);
    ASSERT_EQ(peer.received, kLarge);
  }
  EXPECT_EQ(budget.large_bytes(), 0);
}

TEST_F(LargePacketBudgetTest, ThoseWhoShareOneOutlastAPeerThatHoldsLessAlone) {
  budget.set_limit(kLarge + kLimit);
  share(large_packet(), 100);
  const Peer& alone = stalled(0, kLimit);
  EXPECT_EQ(std::ranges::count(evicted(), true), 1);
  EXPECT_TRUE(alone.evicted);
}

TEST_F(LargePacketBudgetTest, TheLastHolderIsChargedForAllOfIt) {
  budget.set_limit(kLarge + kLimit);
  share(large_packet(), 100);
  while (peers.size() > 1) peers.pop_back();
  stalled(1, kLimit);
  EXPECT_EQ(evicted(), (std::vector{true, false}));
  EXPECT_EQ(budget.large_bytes(), 0);
}

TEST_F(LargePacketBudgetTest, AllHoldersGoIfNothingElseMakesRoom) {
  budget.set_limit(2 * kLarge);
  const Packet twice = large_packet();
  share(twice, 3);
  peers.front().send(twice);
  stalled(0, 10);
  budget.set_limit(kLimit);
  EXPECT_EQ(evicted(), (std::vector{true, true, true, false}));
  EXPECT_EQ(budget.large_bytes(), 0);
}

}  // namespace
}  // namespace gyre::testing
