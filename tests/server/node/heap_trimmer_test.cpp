#include "server/node/heap_trimmer.hpp"

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class HeapTrimmerTest : public ::testing::Test {
 protected:
  HeapTrimmerTest() { trimmer.start(); }

  int releases_in(Duration time) {
    loops.pass(time);
    return std::exchange(releases, 0);
  }

  ManualLoops loops;
  Loop::Scope scope{loops[0]};
  HeapTrimmer::Usage usage{.resident_bytes = 80 << 20, .clients = 10'000};
  int releases = 0;
  HeapTrimmer trimmer{loops[0], [this] { return usage; }, [this] { ++releases; }};
};

TEST_F(HeapTrimmerTest, ASteadyStateIsLeftAlone) {
  usage.resident_bytes += 5 << 20;
  usage.clients -= 1000;
  EXPECT_EQ(releases_in(5min), 0);
}

TEST_F(HeapTrimmerTest, GrowthIsFollowedByAFewReleasesOnceItHasStopped) {
  for (int second = 0; second < 5; ++second) {
    usage.resident_bytes *= 2;
    EXPECT_EQ(releases_in(1s), 0);
  }
  EXPECT_EQ(releases_in(1s), 1);
  EXPECT_EQ(releases_in(70s), 6);
}

TEST_F(HeapTrimmerTest, ABurstMayEndLongAfterTheGrowth) {
  usage.resident_bytes *= 2;
  releases_in(10min);
  EXPECT_EQ(releases_in(128s), 2);

  usage.resident_bytes /= 2;
  EXPECT_EQ(releases_in(5min), 0);
}

TEST_F(HeapTrimmerTest, ManyClientsLeavingCausesAReleaseHoweverSlowlyTheyLeave) {
  for (int second = 0; second < 100; ++second) {
    usage.clients -= 30;
    loops.pass(1s);
  }
  EXPECT_GT(releases, 0);
}

}  // namespace
}  // namespace gyre::testing
