#include "server/consumers/kafka/read_position.hpp"

#include <optional>
#include <string>

#include <gtest/gtest.h>

namespace gyre::consumers::kafka {
namespace {

using enum ReadPosition::Action;

constexpr std::int64_t kNoRecord = -1;

ReadPosition::Record old_record(std::int64_t offset) {
  return {offset, 100 + offset, "old " + std::to_string(offset)};
}

ReadPosition::Record new_record(std::int64_t offset) {
  return {offset, 900 + offset, "new " + std::to_string(offset)};
}

std::optional<std::int64_t> check(ReadPosition& position, std::int64_t answer) {
  position.begin_check();
  return position.end_check(answer);
}

// It has read the offsets 0 to 2, and a check has found nothing newer.
ReadPosition after_three_records() {
  ReadPosition position;
  for (const std::int64_t offset : {0, 1, 2})
    EXPECT_EQ(position.on_record(old_record(offset)), run);
  EXPECT_EQ(check(position, 1), std::nullopt);
  return position;
}

TEST(ReadPosition, NewerRecordsAfterThoseReadAreNoReasonToCompare) {
  EXPECT_EQ(ReadPosition{}.begin_check(), std::nullopt);
  ReadPosition position = after_three_records();
  EXPECT_EQ(position.begin_check(), 103);
  EXPECT_EQ(position.end_check(kNoRecord), std::nullopt);
  EXPECT_EQ(check(position, 3), std::nullopt);
}

TEST(ReadPosition, SkipsTheLastRecordIfItComesAgain) {
  ReadPosition position = after_three_records();
  EXPECT_EQ(position.on_record(old_record(2)), skip);
  EXPECT_EQ(position.on_record(old_record(3)), run);
}

TEST(ReadPosition, RestartsEvenAfterReadingOnInTheNewPartition) {
  ReadPosition position = after_three_records();
  ASSERT_EQ(position.on_record(new_record(3)), run);

  ASSERT_EQ(check(position, 0), 2);
  EXPECT_EQ(position.on_record(new_record(2)), restart);
  for (const std::int64_t offset : {0, 1, 2, 3})
    EXPECT_EQ(position.on_record(new_record(offset)), run);
}

TEST(ReadPosition, AProducersFastClockCostsOneComparisonAndRepeatsNothing) {
  ReadPosition position = after_three_records();
  ASSERT_EQ(position.on_record(old_record(3)), run);

  ASSERT_EQ(check(position, 1), 2);
  EXPECT_EQ(position.on_record(old_record(2)), resume);
  EXPECT_EQ(position.next_offset(), 4);
  EXPECT_EQ(check(position, 1), std::nullopt);
  EXPECT_EQ(check(position, 0), 3);
}

TEST(ReadPosition, ResumesIfTheComparedRecordHasBeenCompactedAway) {
  ReadPosition position = after_three_records();
  ASSERT_EQ(position.compare(), 2);
  EXPECT_EQ(position.on_record(old_record(5)), resume);
  EXPECT_EQ(position.next_offset(), 3);
}

TEST(ReadPosition, GivesUpAComparisonWhoseRecordNeverComes) {
  ReadPosition position = after_three_records();
  ASSERT_EQ(position.compare(), 2);
  for (int i = 1; i < ReadPosition::kMaxChecksWhileComparing; ++i) {
    EXPECT_EQ(check(position, 0), std::nullopt);
  }
  EXPECT_EQ(check(position, 0), 3);
}

TEST(ReadPosition, IgnoresAnAnswerFromBeforeThePartitionStartedAgain) {
  ReadPosition position = after_three_records();
  position.begin_check();
  ASSERT_EQ(position.on_record(new_record(0)), run);
  EXPECT_EQ(position.end_check(0), std::nullopt);
  EXPECT_EQ(position.begin_check(), 901);
}

}  // namespace
}  // namespace gyre::consumers::kafka
