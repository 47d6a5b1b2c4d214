#include "server/auth/bans.hpp"

#include <algorithm>

#include <gtest/gtest.h>

#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kNow = ManualClock::kStartUnixSeconds;

struct BansTest : ::testing::Test {
  bool block(const char* user, std::int64_t until = Ban::kForever) {
    return bans.decide({{Ban::user, user}, {until}}).has_value();
  }
  bool revoke(const char* jti, std::int64_t until = Ban::kForever) {
    return bans.decide({{Ban::token, jti}, {until}}).has_value();
  }
  bool invalidate(const char* user, const char* channel, std::int64_t issued_before,
                  std::int64_t until = Ban::kForever) {
    return bans.decide({{Ban::tokens_of_user, user, channel}, {until, issued_before}}).has_value();
  }

  ManualClock clock;
  Bans bans{clock, 2};
};

TEST_F(BansTest, ABlockLastsUntilItsTimeOrUntilItIsLifted) {
  ASSERT_TRUE(block("1", kNow + 10));
  ASSERT_TRUE(block("2"));

  clock.advance(9s);
  EXPECT_TRUE(bans.is_blocked("1"));
  clock.advance(1s);
  EXPECT_FALSE(bans.is_blocked("1"));
  EXPECT_TRUE(bans.is_blocked("2"));
  ASSERT_TRUE(block("2", 0));
  EXPECT_FALSE(bans.is_blocked("2"));
}

TEST_F(BansTest, InvalidationTakesTheEarlierTokensOfOneUser) {
  ASSERT_TRUE(invalidate("1", "", 100));
  ASSERT_TRUE(invalidate("1", "", 50, kNow + 1));
  clock.advance(1h);

  EXPECT_TRUE(bans.check_token({.iat = 99}, "1"));
  EXPECT_TRUE(bans.check_token({.iat = 99}, "1", "news"));
  EXPECT_TRUE(bans.check_token({}, "1"));
  EXPECT_FALSE(bans.check_token({.iat = 100}, "1"));
  EXPECT_FALSE(bans.check_token({.iat = 99}, "2"));
}

TEST_F(BansTest, InvalidationInAChannelTakesOnlyTheTokensForIt) {
  ASSERT_TRUE(invalidate("1", "news", 100));

  EXPECT_TRUE(bans.check_token({}, "1", "news"));
  EXPECT_FALSE(bans.check_token({}, "1", "sport"));
  EXPECT_FALSE(bans.check_token({}, "1"));
  EXPECT_FALSE(bans.check_token({}, "1news"));
}

TEST_F(BansTest, AFullListRefusesRatherThanForgets) {
  ASSERT_TRUE(revoke("a"));
  ASSERT_TRUE(revoke("b", kNow + 10));

  EXPECT_FALSE(revoke("c"));
  EXPECT_TRUE(revoke("a"));
  clock.advance(10s);
  EXPECT_TRUE(revoke("c"));
  EXPECT_TRUE(bans.check_token({"a"}, "1"));
  EXPECT_FALSE(bans.check_token({"b"}, "1"));
}

TEST_F(BansTest, LongNamesFillTheListToo) {
  Bans small{clock, 100, 10};
  const auto revoke_until = [&](const char* jti, std::int64_t until) {
    return small.decide({{Ban::token, jti}, {until}}).has_value();
  };
  ASSERT_TRUE(revoke_until("123456", kNow + 10));

  EXPECT_FALSE(revoke_until("abcde", Ban::kForever));
  EXPECT_TRUE(revoke_until("abcd", Ban::kForever));
  clock.advance(10s);
  EXPECT_TRUE(revoke_until("abcde", Ban::kForever));
}

TEST_F(BansTest, PruningFreesWhatHasExpiredOneEntryAtATime) {
  ASSERT_TRUE(revoke("a", kNow + 10));
  ASSERT_TRUE(revoke("extended", kNow + 10));
  ASSERT_TRUE(revoke("extended", kNow + 20));
  ASSERT_TRUE(block("b", kNow + 10));
  ASSERT_TRUE(block("lifted", 0));
  EXPECT_FALSE(bans.prune_one());

  clock.advance(10s);
  for (const std::size_t left : {3U, 2U}) {
    EXPECT_TRUE(bans.prune_one());
    EXPECT_EQ(bans.size(), left);
  }
  EXPECT_FALSE(bans.prune_one());
  EXPECT_TRUE(bans.check_token({"extended"}, "1"));
}

TEST_F(BansTest, APageOfLongNamesIsShort) {
  const std::string name(std::size_t{1} << 20, 'a');
  ASSERT_TRUE(revoke(name.c_str()));
  ASSERT_TRUE(revoke("b"));

  const std::vector<Ban> first = bans.list({}, 10);
  ASSERT_EQ(first.size(), 1U);
  EXPECT_EQ(bans.list(first[0].target, 10).at(0).target.subject, "b");
}

TEST_F(BansTest, DecisionsComeToTheSameInAnyOrder) {
  Bans source{clock};
  std::vector<Ban> decisions;
  for (const std::int64_t until : {Ban::kForever, std::int64_t{0}, kNow + 5}) {
    decisions.push_back(*source.decide({{Ban::user, "1"}, {until}}));
  }
  decisions.push_back(*Bans{clock}.decide({{Ban::tokens_of_user, "1"}, {kNow + 5, 100}}));
  decisions.push_back(*Bans{clock}.decide({{Ban::tokens_of_user, "1"}, {kNow + 9, 50}}));

  std::array order{0U, 1U, 2U, 3U, 4U};
  do {
    Bans copy{clock};
    for (const unsigned index : order) copy.merge(decisions[index]);
    const std::vector<Ban> held = copy.list({}, 10);
    ASSERT_EQ(held.size(), 2U);
    EXPECT_EQ(held[0].state, decisions[2].state);
    EXPECT_EQ(held[1].state, (Ban::State{kNow + 9, 100, 0, kNow + 9}));
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(BansTest, ALiftedOrShortenedBanOverrulesTheOldOneHoweverLateThatComes) {
  for (const std::int64_t seconds_left : {0, 5}) {
    const std::int64_t until = seconds_left == 0 ? 0 : clock.unix_seconds() + seconds_left;
    const Ban old = *bans.decide({{Ban::user, "1"}, {Ban::kForever}});
    const Ban newer = *bans.decide({{Ban::user, "1"}, {until}});

    clock.advance(std::chrono::years{10});
    EXPECT_EQ(bans.merge(old).correction.value().state, newer.state);
    EXPECT_FALSE(bans.is_blocked("1"));
  }
}

TEST_F(BansTest, ALiftIsRememberedForAsLongAsItsBanCouldComeBack) {
  constexpr std::int64_t kDay = 86'400;
  const auto days_remembered = [&](const char* user) {
    return (bans.decide({{Ban::user, user}, {0}})->state.kept_until - kNow) / kDay;
  };
  ASSERT_TRUE(block("a month", kNow + 30 * kDay));

  EXPECT_EQ(days_remembered("a month"), 30);
  EXPECT_EQ(days_remembered("never blocked"), 7);
}

TEST_F(BansTest, ALiftThatCameBeforeItsBanWasKnownIsRememberedAsLong) {
  const Ban old = *Bans{clock}.decide({{Ban::user, "1"}, {Ban::kForever}});
  clock.advance(1s);
  ASSERT_TRUE(block("1", 0));
  bans.merge(old);

  clock.advance(std::chrono::years{10});
  EXPECT_FALSE(bans.merge(old).changed);
  EXPECT_FALSE(bans.is_blocked("1"));
}

TEST_F(BansTest, ADecisionOverrulesOneFromANodeWhoseClockIsAhead) {
  const Ban early{{Ban::user, "1"}, {Ban::kForever, 0, (kNow + 60) * 1000, Ban::kForever}};
  ASSERT_TRUE(bans.merge(early).changed);
  ASSERT_TRUE(bans.decide({{Ban::user, "1"}, {0}}));

  EXPECT_FALSE(bans.merge(early).changed);
  EXPECT_FALSE(bans.is_blocked("1"));
}

TEST_F(BansTest, RememberedLiftsGiveWayToBans) {
  for (const char* user : {"1", "2", "3"}) ASSERT_TRUE(bans.decide({{Ban::user, user}, {0}}));
  clock.advance(1s);

  EXPECT_TRUE(block("4"));
  EXPECT_TRUE(block("5"));
  EXPECT_FALSE(block("6"));
}

}  // namespace
}  // namespace gyre::testing
