#include "server/client/keep_alive.hpp"

#include <deque>
#include <set>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

/// Starts just after the first ping.
class Pinging : public ::testing::Test, KeepAlive::Owner {
 protected:
  Pinging() {
    keep_alive_.start();
    while (pings_ == 0) loops_.pass(1s);
  }

  Loop& loop() const override { return loop_; }
  void send_ping() override { ++pings_; }
  void on_pong_timeout() override { timed_out_ = true; }

  const config::Client config_{.ping_interval = 25s, .pong_timeout = 8s};
  ManualLoops loops_{1};
  Loop& loop_ = loops_[0];
  const Loop::Scope on_the_loop_{loop_};
  int pings_ = 0;
  bool timed_out_ = false;
  KeepAlive keep_alive_{*this, config_, true};
};

TEST_F(Pinging, PingsGoOnWhileSuspendedAndEachMayHaveOnePong) {
  keep_alive_.suspend();
  loops_.pass(60s);
  keep_alive_.resume();

  EXPECT_EQ(pings_, 3);
  for (int pong = 0; pong < 3; ++pong) EXPECT_TRUE(keep_alive_.on_pong());
  EXPECT_FALSE(keep_alive_.on_pong());
  loops_.pass(10s);
  EXPECT_FALSE(timed_out_);
}

TEST_F(Pinging, ShortSuspensionsInARowDoNotPutOffThePings) {
  for (int count = 0; count < 20; ++count) {
    keep_alive_.suspend();
    loops_.pass(3s);
    keep_alive_.resume();
  }

  EXPECT_EQ(pings_, 3);
  EXPECT_FALSE(timed_out_);
}

TEST_F(Pinging, ThePeerHasItsWholeTimeAfterASuspensionAndNoMore) {
  keep_alive_.suspend();
  loops_.pass(20s);
  keep_alive_.resume();

  loops_.pass(7s);
  EXPECT_FALSE(timed_out_);
  loops_.pass(2s);
  EXPECT_TRUE(timed_out_);
}

TEST(PingTimes, ClientsThatCameAtDifferentTimesShareWakeUpsAndAreNeverPingedLate) {
  struct Pinged final : KeepAlive::Owner {
    Pinged(Loop& own_loop, std::set<TimePoint>& all_times) : home{own_loop}, times{all_times} {
      keep_alive.start();
    }

    Loop& loop() const override { return home; }
    void on_pong_timeout() override {}
    void send_ping() override {
      EXPECT_LE(home.now() - last, 25s);
      times.insert(last = home.now());
      ++pings;
    }

    Loop& home;
    std::set<TimePoint>& times;
    TimePoint last = home.now();
    int pings = 0;
    KeepAlive keep_alive{*this, {.ping_interval = 25s}, false};
  };

  ManualLoops loops{1};
  const Loop::Scope scope{loops[0]};
  std::set<TimePoint> times;
  std::deque<Pinged> clients;
  for (; clients.size() < 2000; loops.pass(3ms)) clients.emplace_back(loops[0], times);
  loops.pass(25s);
  times.clear();
  loops.pass(25s);

  EXPECT_LE(times.size(), 257);
  for (const Pinged& client : clients) EXPECT_TRUE(client.pings == 2 || client.pings == 3);
}

}  // namespace
}  // namespace gyre::testing
