#include "server/client/rate_limits.hpp"

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Limits = config::CommandLimits;

config::Limit limit(std::int64_t rate, Duration interval = 1s) {
  return {true, {{rate, interval}}};
}

struct RateLimitsTest : ::testing::Test {
  static config::Config with_feed() {
    config::Config made;
    made.channel.namespaces.emplace_back().name = "feed";
    made.client.rate_limit.client_command.enabled = true;
    made.client.rate_limit.user_command.enabled = true;
    return made;
  }

  // How many in a row are allowed, up to 100.
  int burst(LimitedOperation operation) {
    int count = 0;
    while (count < 100 && !limits.check_client(operation, own)) ++count;
    return count;
  }

  config::Config config = with_feed();
  Limits& client = config.client.rate_limit.client_command;
  Limits& user = config.client.rate_limit.user_command;
  ManualClock clock;
  const ChannelRules rules{config.channel, config.client};
  RateLimits limits{config.client.rate_limit, [this]() -> const ChannelRules& { return rules; },
                    clock};
  TokenBuckets own;
};

TEST_F(RateLimitsTest, ABucketAllowsItsRateAtOnceAndRefillsEvenly) {
  client.publish = {limit(4)};
  EXPECT_EQ(burst({&Limits::publish}), 4);

  clock.advance(250ms - 1ns);
  EXPECT_EQ(burst({&Limits::publish}), 0);
  clock.advance(1ns);
  EXPECT_EQ(burst({&Limits::publish}), 1);
  clock.advance(1h);
  EXPECT_EQ(burst({&Limits::publish}), 4);
  EXPECT_EQ(burst({&Limits::history}), 100);
}

TEST_F(RateLimitsTest, ARefusalByOneBucketCostsTheOthersNothing) {
  client.publish = {{true, {{5, 1h}, {2, 1s}}}};
  for (const int expected : {2, 2, 1, 0}) {
    EXPECT_EQ(burst({&Limits::publish}), expected);
    clock.advance(1s);
  }
}

TEST_F(RateLimitsTest, TheDefaultServesEachOperationApartAndTheTotalAllTogether) {
  client.fallback = limit(3);
  client.total = limit(7);

  EXPECT_EQ(burst({&Limits::publish}), 3);
  EXPECT_EQ(burst({&Limits::history}), 3);
  EXPECT_EQ(burst({&Limits::presence}), 1);
}

TEST_F(RateLimitsTest, AnOverrideReplacesTheLimitOrFallsToTheDefault) {
  client.fallback = limit(1);
  client.history = {limit(5), {{limit(2), "feed"}}};
  client.rpc = {limit(5), {{limit(3), "feed:like"}, {{true, {}}, "bare"}, {{false, {}}, "off"}}};

  EXPECT_EQ(burst({&Limits::history, "feed:1"}), 2);
  EXPECT_EQ(burst({&Limits::history, "feed:2"}), 0);
  EXPECT_EQ(burst({&Limits::history, "news"}), 5);
  EXPECT_EQ(burst({&Limits::rpc, "feed:like"}), 3);
  EXPECT_EQ(burst({&Limits::rpc, "bare"}), 1);
  EXPECT_EQ(burst({&Limits::rpc, "off"}), 5);
}

TEST_F(RateLimitsTest, EachNamedUserHasBucketsOfTheirOwn) {
  user.connect = {limit(1)};
  const LimitedOperation connect{&Limits::connect};

  EXPECT_FALSE(limits.check_user(connect, "1"));
  EXPECT_TRUE(limits.check_user(connect, "1"));
  EXPECT_FALSE(limits.check_user(connect, "2"));
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(limits.check_user(connect, ""));
}

TEST_F(RateLimitsTest, UsersAreForgottenOnlyOnceTheirBucketsAreFull) {
  user.connect = {limit(1)};
  user.publish = {limit(1, 24h)};
  ASSERT_FALSE(limits.check_user({&Limits::publish}, "spent"));

  for (int i = 0; i < 20'000; ++i) {
    ASSERT_FALSE(limits.check_user({&Limits::connect}, std::to_string(i)));
    clock.advance(1s);
  }

  EXPECT_LT(limits.user_count(), 1000);
  EXPECT_TRUE(limits.check_user({&Limits::publish}, "spent"));
}

TEST_F(RateLimitsTest, TheTableOfUsersHasABoundInBytes) {
  user.connect = {limit(1, 24h)};
  const std::string long_id(RateLimits::kMaxUserBytes.bytes() / 1000, 'x');

  for (int i = 0; i < 1500; ++i) {
    ASSERT_FALSE(limits.check_user({&Limits::connect}, std::to_string(i) + long_id));
  }

  EXPECT_LE(limits.user_count(), 1000 + Sharded<Done>::kCount);
}

}  // namespace
}  // namespace gyre::testing
