#include "server/engine/redis/publish_window.hpp"

#include <chrono>
#include <cstdint>

#include <gtest/gtest.h>

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart{};

/// Publishes until the window closes, and returns the position of the last marker.
std::uint64_t fill(PublishWindow& window, TimePoint now) {
  std::uint64_t marker = 0;
  while (window.is_open(now)) marker = window.on_published(1024, now).value_or(marker);
  return marker;
}

TEST(PublishWindow, ReadersShareItAndTheSlowestDecides) {
  PublishWindow window;
  window.on_new_reader("a", kStart);
  window.on_new_reader("b", kStart);

  const std::uint64_t marker = fill(window, kStart);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes / 2);

  window.on_receipt("a", marker, kStart);
  EXPECT_FALSE(window.is_open(kStart));
  window.on_receipt("b", PublishWindow::kMarkerBytes, kStart);
  fill(window, kStart);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes / 2 + PublishWindow::kMarkerBytes);
}

TEST(PublishWindow, HasAMarkerToAnswerHoweverManyRead) {
  PublishWindow window;
  for (int i = 0; i < 200; ++i) window.on_new_reader(std::to_string(i), kStart);

  const std::uint64_t marker = fill(window, kStart);
  for (int i = 0; i < 200; ++i) window.on_receipt(std::to_string(i), marker, kStart);

  EXPECT_TRUE(window.is_open(kStart));
}

TEST(PublishWindow, WaitsForASilentReaderOnlyFromItsFirstUnansweredMarker) {
  PublishWindow window;
  window.on_new_reader("a", kStart);
  const TimePoint burst = kStart + 1h;

  fill(window, burst);

  EXPECT_FALSE(window.is_open(burst + PublishWindow::kReaderTimeout - 1ns));
  EXPECT_TRUE(window.is_open(burst + PublishWindow::kReaderTimeout));
}

TEST(PublishWindow, AReaderWithANewConnectionHasNothingUnread) {
  PublishWindow window;
  window.on_new_reader("a", kStart);
  fill(window, kStart);

  window.on_new_reader("a", kStart);

  EXPECT_TRUE(window.is_open(kStart));
}

TEST(PublishWindow, ForgetsANodeThatHasLeft) {
  PublishWindow window;
  window.on_new_reader("a", kStart);
  window.on_new_reader("gone", kStart);
  const TimePoint later = kStart + PublishWindow::kReaderTimeout;

  window.on_new_reader("stopped", later);

  window.keep_readers({"a"}, later);
  window.forget_reader("stopped");

  fill(window, later);
  EXPECT_EQ(window.position(), PublishWindow::kSharedBytes);
}

}  // namespace
}  // namespace gyre::redis
