#include "server/client/keep_alive.hpp"

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

/// Starts just after the first ping.
class Pinging : public ::testing::Test {
 protected:
  Pinging() {
    keep_alive_.start();
    while (pings_ == 0) loops_.pass(1s);
  }

  void on_ping() { ++pings_; }
  void on_timeout() { timed_out_ = true; }

  const config::Client config_{.ping_interval = 25s, .pong_timeout = 8s};
  ManualLoops loops_{1};
  const Loop::Scope on_the_loop_{loops_[0]};
  int pings_ = 0;
  bool timed_out_ = false;
  KeepAlive keep_alive_{loops_[0], config_, Waker::to<&Pinging::on_ping>(*this),
                        Waker::to<&Pinging::on_timeout>(*this)};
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

}  // namespace
}  // namespace gyre::testing
