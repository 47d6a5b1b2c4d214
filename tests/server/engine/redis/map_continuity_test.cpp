#include "server/engine/redis/map_continuity.hpp"

#include <gtest/gtest.h>

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kFirstRead{};

TEST(MapContinuity, ChangesMayPrecedeOrFollowTheFirstReadButNotSkip) {
  MapContinuity map;
  EXPECT_TRUE(map.on_read({5, "a"}, kFirstRead));
  for (const std::uint64_t offset : {4, 5, 6, 7}) EXPECT_TRUE(map.on_change({offset, "a"}));
  EXPECT_TRUE(map.on_read({6, "a"}, kFirstRead));
  EXPECT_FALSE(map.on_change({9, "a"}));
}

TEST(MapContinuity, AnotherEpochIsALoss) {
  MapContinuity map;
  EXPECT_TRUE(map.on_change({3, "a"}));
  EXPECT_FALSE(MapContinuity{map}.on_change({4, "b"}));
  EXPECT_FALSE(MapContinuity{map}.on_read({3, "b"}, kFirstRead));
}

TEST(MapContinuity, ChangeThatAReadHasShownMustArriveInTime) {
  MapContinuity map;
  ASSERT_TRUE(map.on_change({1, "a"}));
  ASSERT_TRUE(map.on_read({2, "a"}, kFirstRead));
  const TimePoint deadline = kFirstRead + MapContinuity::kTimeToArrive;
  EXPECT_TRUE(map.on_read({3, "a"}, deadline - 1ns));
  EXPECT_FALSE(MapContinuity{map}.on_read({3, "a"}, deadline));

  ASSERT_TRUE(map.on_change({2, "a"}));
  EXPECT_TRUE(map.on_read({3, "a"}, deadline));
}

}  // namespace
}  // namespace gyre::redis
