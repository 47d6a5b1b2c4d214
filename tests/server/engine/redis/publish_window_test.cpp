#include "server/engine/redis/publish_window.hpp"

#include <chrono>
#include <cstdint>

#include <gtest/gtest.h>

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart{};

struct PublishWindowTest : ::testing::Test {
  /// Publishes until the window closes, and returns the position of the last marker.
  std::uint64_t fill(TimePoint now) {
    std::uint64_t marker = 0;
    while (window.is_open(now)) marker = window.on_published(1024, now).value_or(marker);
    return marker;
  }

  PublishWindow window;
};

TEST_F(PublishWindowTest, ReadersShareItAndTheSlowestDecides) {
  window.on_new_reader("a", kStart);
  window.on_new_reader("b", kStart);

  const std::uint64_t marker = fill(kStart);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes / 2);

  window.on_receipt("a", marker, kStart);
  EXPECT_FALSE(window.is_open(kStart));
  window.on_receipt("b", PublishWindow::kMarkerBytes, kStart);
  fill(kStart);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes / 2 + PublishWindow::kMarkerBytes);
}

TEST_F(PublishWindowTest, AReservationTakesRoomUntilItIsReleased) {
  window.on_new_reader("a", kStart);
  window.reserve(PublishWindow::kSharedBytes - 1);
  EXPECT_TRUE(window.is_open(kStart));
  window.reserve(1);
  EXPECT_FALSE(window.is_open(kStart));

  window.release(PublishWindow::kSharedBytes);
  fill(kStart);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes);
}

TEST_F(PublishWindowTest, HasAMarkerToAnswerHoweverManyReadersThereAre) {
  for (int i = 0; i < 200; ++i) window.on_new_reader(std::to_string(i), kStart);

  const std::uint64_t marker = fill(kStart);
  for (int i = 0; i < 200; ++i) window.on_receipt(std::to_string(i), marker, kStart);

  EXPECT_TRUE(window.is_open(kStart));
}

TEST_F(PublishWindowTest, WaitsForASilentReaderOnlyFromItsFirstUnansweredMarker) {
  window.on_new_reader("a", kStart);
  const TimePoint burst = kStart + 1h;

  fill(burst);

  EXPECT_FALSE(window.is_open(burst + PublishWindow::kReaderTimeout - 1ns));
  EXPECT_TRUE(window.is_open(burst + PublishWindow::kReaderTimeout));
}

TEST_F(PublishWindowTest, AReaderWithANewConnectionHasNothingUnread) {
  window.on_new_reader("a", kStart);
  fill(kStart);

  window.on_new_reader("a", kStart);

  EXPECT_TRUE(window.is_open(kStart));
}

TEST_F(PublishWindowTest, ForgetsANodeThatHasLeft) {
  window.on_new_reader("a", kStart);
  window.on_new_reader("gone", kStart);
  const TimePoint later = kStart + PublishWindow::kReaderTimeout;

  window.on_new_reader("stopped", later);

  window.keep_readers({"a"}, later);
  window.forget_reader("stopped");

  fill(later);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes);
}

}  // namespace
}  // namespace gyre::redis
