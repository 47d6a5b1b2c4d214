#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "server/runtime/clock.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::log {

/// A log message that has many different causes, such as a refused request. Each cause is throttled
/// separately, so a flood of one does not hide the others.
///
/// Threads: any.
class ThrottledByCause {
 public:
  /// Causes beyond this many in one period share one counter.
  static constexpr std::size_t kMaxCauses = 256;

  /// `message` is borrowed, so pass a string literal.
  explicit ThrottledByCause(std::string_view message) : message_{message} {}

  /// `cause` only selects the counter, so `fields` should include it too. At log level `debug`
  /// and below, lines under `warn` are all written.
  void write(Level level, std::string_view cause, Fields fields) {
    if (!enabled(level)) return;
    if (level < Level::warn && enabled(Level::debug)) return log::write(level, message_, fields);
    const std::size_t count = count_line(cause, std::chrono::steady_clock::now());
    if (count <= Throttled::kMaxLines) {
      log::write(level, message_, fields);
    } else if (count == Throttled::kMaxLines + 1) {
      warn("further lines of one kind are left out for up to 10 s",
           {{"kind", message_}, {"cause", cause}});
    }
  }

  /// Counts one line, and returns how many its cause has had in the current period.
  std::size_t count_line(std::string_view cause, TimePoint now) {
    const std::string key = constant_part_of(cause);
    const std::lock_guard lock{mutex_};
    if (now >= period_end_) {
      period_end_ = now + Throttled::kPeriod;
      counts_.clear();
    }
    const bool fits = counts_.size() < kMaxCauses || counts_.contains(key);
    return ++counts_[fits ? key : std::string{}];
  }

 private:
  // Leaves out numbers and quoted text, which a client could vary to get past the limit.
  static std::string constant_part_of(std::string_view cause) {
    std::string text{cause};
    if (const std::size_t first = text.find('"'); first != std::string::npos) {
      text.erase(first, text.rfind('"') - first);
    }
    std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
    return text;
  }

  const std::string_view message_;
  std::mutex mutex_;
  TimePoint period_end_;
  std::unordered_map<std::string, std::size_t> counts_;
};

}  // namespace gyre::log
