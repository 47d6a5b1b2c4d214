#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

#include "server/runtime/clock.hpp"
#include "server/runtime/log.hpp"

namespace gyre::log {

/// A log message that one fault or one careless peer could trigger for every client, call or
/// subscription. At most kMaxLines are written in a period, followed by one line which says that
/// the rest are left out.
///
/// Threads: any.
class Throttled {
 public:
  static constexpr int kMaxLines = 100;
  static constexpr std::chrono::seconds kPeriod{10};

  /// `message` is borrowed, so pass a string literal.
  explicit constexpr Throttled(std::string_view message) : message_{message} {}

  void info(Fields fields) { write(Level::info, fields); }
  void warn(Fields fields) { write(Level::warn, fields); }
  void error(Fields fields) { write(Level::error, fields); }

  void write(Level level, Fields fields) {
    if (!enabled(level)) return;
    const int count = count_line();
    if (count <= kMaxLines) {
      log::write(level, message_, fields);
    } else if (count == kMaxLines + 1) {
      log::warn("further lines of one kind are left out for up to 10 s", {{"kind", message_}});
    }
  }

 private:
  int count_line() {
    const TimePoint now = std::chrono::steady_clock::now();
    const std::lock_guard lock{mutex_};
    if (now >= period_end_) {
      period_end_ = now + kPeriod;
      count_ = 0;
    }
    return ++count_;
  }

  const std::string_view message_;
  std::mutex mutex_;
  TimePoint period_end_;
  int count_ = 0;
};

}  // namespace gyre::log
