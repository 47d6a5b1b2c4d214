#include <string>

#include <gtest/gtest.h>

#include "bench/load/histogram.hpp"
#include "bench/load/report.hpp"
#include "bench/load/schedule.hpp"

namespace gyre::load {
namespace {

using namespace std::chrono_literals;

constexpr Time start{1h};

TEST(Schedule, MessageKeepsItsTimeHoweverLateItIsTaken) {
  Schedule schedule{{.rate = 10}, start, start + 1s};
  schedule.advance(start + 250ms, 0);

  ASSERT_EQ(schedule.due(), 3U);
  EXPECT_EQ(schedule.take(), start);
  EXPECT_EQ(schedule.take(), start + 100ms);
  EXPECT_EQ(schedule.next(), start + 300ms);
  EXPECT_EQ(schedule.left(), 8U);
  EXPECT_EQ(schedule.lateness().quantile(1), 250ms);
}

TEST(Schedule, BurstsKeepTheRateAndShareATime) {
  Schedule schedule{{.rate = 40, .burst = 4}, start, start + 1s};
  schedule.advance(start + 100ms - 1ns, 0);
  ASSERT_EQ(schedule.due(), 4U);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(schedule.take(), start);

  schedule.advance(start + 1h, 0);
  EXPECT_EQ(schedule.due(), 36U);
  EXPECT_EQ(schedule.take(), start + 100ms);
}

TEST(Schedule, ClosedLoopFillsItsWindowUntilTheEnd) {
  Schedule schedule{{.outstanding = 3}, start, start + 1s};
  schedule.advance(start, 1);
  schedule.advance(start + 5ms, 0);
  ASSERT_EQ(schedule.due(), 3U);
  EXPECT_EQ(schedule.take(), start);
  EXPECT_EQ(schedule.take(), start);
  EXPECT_EQ(schedule.take(), start + 5ms);

  schedule.advance(start + 1s, 0);
  EXPECT_EQ(schedule.left(), 0U);
}

TEST(Histogram, QuantileIsNeverLowAndUnderOnePercentHigh) {
  EXPECT_EQ(Histogram{}.quantile(0.5), std::nullopt);
  for (Duration time = 0ns; time < 1000h; time += time / 7 + 1ns) {
    Histogram histogram;
    for (int i = 0; i < 99; ++i) histogram.add(time);
    histogram.add(Duration::max());
    ASSERT_GE(histogram.quantile(0.99), time);
    ASSERT_LE(histogram.quantile(0.99), time + time / 100);
    ASSERT_EQ(histogram.quantile(1), Duration::max());
  }
}

struct Report : testing::Test {
  Report() {
    result.publishing = {.elapsed = 5s, .generator_busy = 1s};
    result.main.latency.add(10ms);
  }

  bool says(const std::string& json, const std::string& words) const {
    return json_report(plan, result).find(json) != std::string::npos &&
           text_report(plan, result).find(words) != std::string::npos;
  }

  Plan plan{.load = {.rate = 10}, .duration = 5};
  Result result;
};

TEST_F(Report, BusyGeneratorIsALimitUnlessTheServerIsOne) {
  EXPECT_TRUE(says(R"("generator_limited":false)", "not the limit"));
  result.publishing.generator_busy = 4600ms;
  EXPECT_TRUE(says(R"("generator_limited":true)", "the server may do better"));
  result.publishing.server_threads = {4600ms};
  EXPECT_TRUE(says(R"("generator_limited":false)", "not the limit"));
}

TEST_F(Report, LateGeneratorIsALimitOnceThatIsMuchOfTheLatency) {
  result.lateness.add(4ms);
  EXPECT_TRUE(says(R"("generator_limited":false)", "not the limit"));
  result.lateness.add(6ms);
  EXPECT_TRUE(says(R"("generator_limited":true)", "much of the latency is its own"));
}

TEST_F(Report, RateIsNotSustainedIfTheRunOverruns) {
  EXPECT_TRUE(says(R"("sustained":true)", "passed"));
  result.publishing.elapsed = 6s;
  EXPECT_TRUE(says(R"("sustained":false)", "NOT SUSTAINED"));
}

}  // namespace
}  // namespace gyre::load
