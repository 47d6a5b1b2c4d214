#include "config/schema/text.hpp"

#include <random>

#include <gtest/gtest.h>

namespace gyre::config {
namespace {

using namespace std::chrono_literals;

TEST(Durations, AddUpTheirParts) {
  EXPECT_EQ(parse_duration("1m30s"), 90s);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_EQ(parse_duration("-.5s"), -500ms);
  EXPECT_EQ(parse_duration("7\u00b5s"), 7us);
  EXPECT_EQ(parse_duration("0"), 0s);
}

TEST(Durations, NeedAKnownUnitAndMustFit) {
  for (const char* text : {"", "5", "s", "1d", "1 s", "1..5s", "1s5", "--1s", "2562048h"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
  EXPECT_EQ(parse_duration("2562047h"), 2562047h);
}

TEST(Durations, ReadBackAsPrinted) {
  std::mt19937_64 random{1};
  for (int round = 0; round < 1000; ++round) {
    Duration duration{static_cast<std::int64_t>(random()) / 2};
    for (auto digits = random() % 14; digits > 0; --digits) duration /= 10;
    if (round % 2 == 0) duration = std::chrono::floor<std::chrono::seconds>(duration);
    ASSERT_EQ(parse_duration(format_duration(duration)), duration);
  }
}

TEST(Integers, TakeEverySpellingThatIsNotAmbiguous) {
  for (const char* text : {"8000", "+8000", "8_000", "0x1F40", "0o17500", "8000.0", "8e3"}) {
    EXPECT_EQ(parse_whole_number(text), 8000) << text;
  }
  for (const char* text : {"", "8,000", "8.000", "8.5", "8k", "--8", "08", "9223372036854775808"}) {
    EXPECT_EQ(parse_whole_number(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace gyre::config
