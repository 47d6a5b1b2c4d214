// The parts of signing in that depend on time, or on more addresses than loopback has.

#include <chrono>
#include <string>

#include <gtest/gtest.h>

#include "server/admin/login_throttle.hpp"
#include "server/admin/tokens.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::admin {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart = TimePoint{} + 1s;

void use_up(LoginThrottle& throttle, const std::string& source, TimePoint now = kStart) {
  for (int i = 0; i < 5; ++i) ASSERT_FALSE(throttle.attempt(source, false, now)) << i;
}

TEST(AdminTokens, LastExactlyTheirLifetime) {
  testing::ManualClock clock;
  const AdminTokens tokens{"secret", "token", 100s, clock};
  const std::string token = tokens.issue();
  clock.advance(99s);
  EXPECT_TRUE(tokens.is_valid(token));
  clock.advance(1s);
  EXPECT_FALSE(tokens.is_valid(token));
}

TEST(AdminTokens, AreValidOnlyUnchangedAndForTheirSecretAndPurpose) {
  const testing::ManualClock clock;
  const AdminTokens tokens{"secret", "token", 100s, clock};
  const std::string token = tokens.issue();
  EXPECT_TRUE(AdminTokens("secret", "token", 1s, clock).is_valid(token));
  EXPECT_FALSE(AdminTokens("other", "token", 100s, clock).is_valid(token));
  EXPECT_FALSE(AdminTokens("", "token", 100s, clock).is_valid(token));
  EXPECT_FALSE(AdminTokens("secret", "browser", 100s, clock).is_valid(token));

  for (std::size_t i = 0; i < token.size(); ++i) {
    std::string changed = token;
    changed[i] = changed[i] == '9' ? '8' : '9';
    EXPECT_FALSE(tokens.is_valid(changed)) << changed;
    EXPECT_FALSE(tokens.is_valid(token.substr(0, i))) << i;
  }
}

TEST(LoginThrottle, AllowsFiveWrongAttemptsAndThenOneAMinute) {
  LoginThrottle throttle;
  use_up(throttle, "a");
  EXPECT_EQ(throttle.attempt("a", true, kStart), 60s);
  EXPECT_EQ(throttle.attempt("a", false, kStart + 59s), 1s);  // Trying does not add to the wait.
  EXPECT_FALSE(throttle.attempt("a", false, kStart + 60s));
  EXPECT_EQ(throttle.attempt("a", false, kStart + 60s), 60s);
  use_up(throttle, "b", kStart + 60s);
}

TEST(LoginThrottle, ForgivesWithTimeOrTheRightPassword) {
  LoginThrottle throttle;
  use_up(throttle, "a");
  EXPECT_FALSE(throttle.attempt("a", true, kStart + 60s));
  use_up(throttle, "a", kStart + 60s);
  use_up(throttle, "a", kStart + 6min);
  EXPECT_TRUE(throttle.attempt("a", false, kStart + 6min));
}

TEST(LoginThrottle, AFullTableForgetsNobody) {
  LoginThrottle throttle;
  use_up(throttle, "first");
  for (std::size_t i = 1; i < LoginThrottle::kMaxSources + 5; ++i) {
    ASSERT_FALSE(throttle.attempt(std::to_string(i), false, kStart));
  }
  EXPECT_TRUE(throttle.attempt("late", false, kStart));
  EXPECT_TRUE(throttle.attempt("first", false, kStart));
  use_up(throttle, "late", kStart + 60s);  // The single attempts have expired.
}

}  // namespace
}  // namespace gyre::admin
