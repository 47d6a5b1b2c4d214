#include "server/runtime/log_throttle.hpp"

#include <chrono>
#include <cstddef>
#include <string>

#include <gtest/gtest.h>

namespace gyre::log {
namespace {

TEST(Throttled, CountsEachCauseByItselfForOnePeriod) {
  Throttled line{"refused"};
  const TimePoint start{};
  const TimePoint end = start + Throttled::kPeriod;

  EXPECT_EQ(line.count_line("one cause", start), 1);
  EXPECT_EQ(line.count_line("another cause", start), 1);
  EXPECT_EQ(line.count_line("one cause", end - std::chrono::nanoseconds{1}), 2);
  EXPECT_EQ(line.count_line("one cause", end), 1);
}

TEST(Throttled, NumbersAndQuotedTextDoNotMakeANewCause) {
  Throttled line{"refused"};

  EXPECT_EQ(line.count_line(R"(claim "aud" is "a", at byte 1)", {}), 1);
  EXPECT_EQ(line.count_line(R"(claim "aud" is "b" c "d", at byte 234)", {}), 2);
  EXPECT_EQ(line.count_line(R"(claim "aud" is missing)", {}), 1);
}

TEST(Throttled, CausesPastTheBoundShareOneCount) {
  Throttled line{"refused"};
  for (std::size_t length = 1; length <= Throttled::kMaxCauses; ++length) {
    ASSERT_EQ(line.count_line(std::string(length, 'x'), {}), 1);
  }

  EXPECT_EQ(line.count_line("one more", {}), 1);
  EXPECT_EQ(line.count_line("and another", {}), 2);
  EXPECT_EQ(line.count_line("x", {}), 2);
}

}  // namespace
}  // namespace gyre::log
