// Which TLS handshakes are served, in which order, and which are refused.

#include "server/net/handshake_queue.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/net/tls_socket.hpp"
#include "tests/support/fake_socket.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<std::size_t>;
using Reads = std::vector<std::optional<std::size_t>>;

struct Handshakes : ::testing::Test {
  struct Peer final : HandshakeQueue::Handshake {
    Peer(Handshakes& owner, std::size_t number) : test{owner}, id{number} {}

    void on_turn() override {
      test.served.push_back(id);
      test.loops.clock.advance(cost);
      entry->mark_answered();
      if (finishes) entry.reset();
    }
    void on_refused(std::string_view /*reason*/) override {
      test.refused.push_back(id);
      entry.reset();
    }

    Handshakes& test;
    std::size_t id;
    Duration cost = 1ms;
    bool finishes = false;
    std::optional<HandshakeQueue::Entry> entry{std::in_place, test.queue, *this};
  };

  void add(std::size_t count) {
    for (; count > 0; --count) peers.emplace_back(*this, peers.size()).entry->await_turn();
  }
  Duration elapsed() const { return loops.clock.now() - start; }

  ManualLoops loops;
  const Loop::Scope scope{loops[0]};
  std::shared_ptr<HandshakeQueue> queue = std::make_shared<HandshakeQueue>(loops[0], SIZE_MAX);
  const TimePoint start = loops.clock.now();
  std::deque<Peer> peers;
  Ids served;
  Ids refused;
};

TEST_F(Handshakes, ATurnServesWhatFitsItsSliceNewestFirst) {
  add(100);
  loops[0].turn();
  EXPECT_EQ(served, Ids{99});
  add(1);
  loops[0].turn();
  EXPECT_EQ(served, (Ids{99, 100}));
}

TEST_F(Handshakes, TheLastOneMayFinishAfterItsListenerHasClosed) {
  add(1);
  peers[0].finishes = true;
  const std::weak_ptr<HandshakeQueue> weak = std::exchange(queue, nullptr);
  loops.settle();
  EXPECT_EQ(served, Ids{0});
  EXPECT_TRUE(weak.expired());
}

TEST_F(Handshakes, OneThatHasBeenAnsweredGoesAheadOfNewOnes) {
  add(1);
  loops.settle();
  add(1);
  peers[0].entry->await_turn();
  add(1);
  loops.settle();
  EXPECT_EQ(served, (Ids{0, 0, 2, 1}));
}

TEST_F(Handshakes, ADestroyedEntryIsNotServed) {
  add(1);
  loops.settle();
  peers[0].entry->await_turn();
  add(2);
  peers[0].entry.reset();
  peers[2].entry.reset();
  loops.settle();
  EXPECT_EQ(served, (Ids{0, 1}));
}

TEST_F(Handshakes, OnePauseOfTheThreadCausesNoRefusal) {
  add(7000);
  peers[6900].cost = 500ms;
  loops.settle();
  EXPECT_EQ(served.size(), 7000);
  EXPECT_EQ(refused, Ids{});
}

TEST_F(Handshakes, UnderOverloadThoseThatFitAreServedAndTheRestAreRefusedEarly) {
  add(20'000);
  while (elapsed() < 200ms) loops[0].turn();
  EXPECT_GE(refused.size(), 11'990);

  loops.settle();
  EXPECT_NEAR(static_cast<double>(served.size()), 8000, 2);
  EXPECT_EQ(served.size() + refused.size(), 20'000);
  EXPECT_LT(refused.back(), std::ranges::min(served));
}

TEST_F(Handshakes, ALateHelloIsServedOnlyIfNoOtherIsWaiting) {
  for (int i = 0; i < 2; ++i) peers.emplace_back(*this, peers.size());
  loops.pass(9s);
  peers[0].entry->await_turn();
  loops.settle();
  peers[1].entry->await_turn();
  add(1);
  loops.settle();
  EXPECT_EQ(served, (Ids{0, 2}));
  EXPECT_EQ(refused, Ids{1});
}

TEST_F(Handshakes, AtTheMemoryLimitNewOnesWaitUntilOthersFinishOrTimeOut) {
  queue = std::make_shared<HandshakeQueue>(loops[0], 2 * HandshakeQueue::kAnsweredBytes);
  add(4);
  loops.pass(1s);
  EXPECT_EQ(served, (Ids{3, 2}));

  peers[2].entry.reset();
  loops.pass(900ms);
  EXPECT_EQ(served, (Ids{3, 2, 1}));
  EXPECT_EQ(refused, Ids{});

  loops.pass(1h);
  EXPECT_EQ(served, (Ids{3, 2, 1, 0}));
  EXPECT_EQ(refused, Ids{3});
}

// These sockets have no TLS context, so they would fail if OpenSSL were asked to do anything.
struct HandshakesWithoutOpenSsl : Handshakes, Socket::Listener {
  HandshakesWithoutOpenSsl() {
    socket->set_listener(*this);
    socket->await_readable();
    inner->deliver("\x16");
  }

  void TearDown() override { EXPECT_EQ(inner->written, ""); }
  void on_readable() override { reads.push_back(socket->read(input)); }
  void on_writable() override {}

  EvictingQuota quota;
  FakeSocket* const inner = new FakeSocket;
  const std::unique_ptr<Socket> socket =
      make_tls_socket(queue, quota, {}, std::unique_ptr<Socket>{inner});
  std::array<char, 16> input{};
  Reads reads;
};

TEST_F(HandshakesWithoutOpenSsl, APeerThatHasLeftIsDropped) {
  inner->has_left = true;
  loops.settle();
  EXPECT_EQ(reads, Reads{std::nullopt});
}

TEST_F(Handshakes, APeerThatLeavesWithoutAHelloDoesNotWaitForATurn) {
  struct IgnoringListener final : Socket::Listener {
    void on_readable() override {}
    void on_writable() override {}
  } listener;
  EvictingQuota quota;
  auto* const inner = new FakeSocket;
  const auto socket = make_tls_socket(queue, quota, {}, std::unique_ptr<Socket>{inner});
  socket->set_listener(listener);
  socket->await_readable();

  inner->has_left = true;
  inner->deliver({});

  std::array<char, 16> input{};
  EXPECT_EQ(socket->read(input), std::nullopt);
}

TEST_F(HandshakesWithoutOpenSsl, APeerWhoseTurnWouldComeTooLateIsDropped) {
  loops.clock.advance(HandshakeQueue::kMaxWait + 1ms);
  add(1);
  loops.settle();
  EXPECT_EQ(reads, Reads{std::nullopt});
}

TEST_F(HandshakesWithoutOpenSsl, AWriteBeforeThePeersTurnFails) {
  EXPECT_EQ(socket->write("HTTP/1.1 503"), std::nullopt);
}

}  // namespace
}  // namespace gyre::testing
