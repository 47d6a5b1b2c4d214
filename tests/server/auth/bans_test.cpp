#include "server/auth/bans.hpp"

#include <gtest/gtest.h>

#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kNow = ManualClock::kStartUnixSeconds;

struct BansTest : ::testing::Test {
  ManualClock clock;
  Bans bans{clock, 2};
};

TEST_F(BansTest, ABlockLastsUntilItsTimeOrUntilItIsLifted) {
  ASSERT_TRUE(bans.block_user("1", kNow + 10));
  ASSERT_TRUE(bans.block_user("2", 0));

  clock.advance(9s);
  EXPECT_TRUE(bans.is_blocked("1"));
  clock.advance(1s);
  EXPECT_FALSE(bans.is_blocked("1"));
  EXPECT_TRUE(bans.is_blocked("2"));
  bans.unblock_user("2");
  EXPECT_FALSE(bans.is_blocked("2"));
}

TEST_F(BansTest, InvalidationTakesTheEarlierTokensOfOneUser) {
  ASSERT_TRUE(bans.invalidate_tokens("1", "", 100, 0));
  ASSERT_TRUE(bans.invalidate_tokens("1", "", 50, kNow + 1));
  clock.advance(1h);

  EXPECT_TRUE(bans.check_token({.iat = 99}, "1"));
  EXPECT_TRUE(bans.check_token({.iat = 99}, "1", "news"));
  EXPECT_TRUE(bans.check_token({}, "1"));
  EXPECT_FALSE(bans.check_token({.iat = 100}, "1"));
  EXPECT_FALSE(bans.check_token({.iat = 99}, "2"));
}

TEST_F(BansTest, InvalidationInAChannelTakesOnlyTheTokensForIt) {
  ASSERT_TRUE(bans.invalidate_tokens("1", "news", 100, 0));

  EXPECT_TRUE(bans.check_token({}, "1", "news"));
  EXPECT_FALSE(bans.check_token({}, "1", "sport"));
  EXPECT_FALSE(bans.check_token({}, "1"));
  EXPECT_FALSE(bans.check_token({}, "1news"));
}

TEST_F(BansTest, AFullListRefusesRatherThanForgets) {
  ASSERT_TRUE(bans.revoke_token("a", 0));
  ASSERT_TRUE(bans.revoke_token("b", kNow + 10));

  EXPECT_FALSE(bans.revoke_token("c", 0));
  EXPECT_TRUE(bans.revoke_token("a", 0));
  clock.advance(10s);
  EXPECT_TRUE(bans.revoke_token("c", 0));
  EXPECT_TRUE(bans.check_token({"a"}, "1"));
  EXPECT_FALSE(bans.check_token({"b"}, "1"));
}

}  // namespace
}  // namespace gyre::testing
