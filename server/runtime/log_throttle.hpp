#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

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
  static constexpr std::size_t kMaxLines = 100;
  static constexpr std::chrono::seconds kPeriod{10};
  /// Causes beyond this many in one period share one counter.
  static constexpr std::size_t kMaxCauses = 256;

  /// `message` is borrowed, so pass a string literal.
  explicit Throttled(std::string_view message) : message_{message} {}

  void info(Fields fields) { write(Level::info, fields); }
  void warn(Fields fields) { write(Level::warn, fields); }
  void error(Fields fields) { write(Level::error, fields); }

  void write(Level level, Fields fields) {
    if (enabled(level)) write_nth(count_line({}, now()), level, fields, {{"kind", message_}});
  }

  /// Throttles each cause separately, so that a flood of one does not hide the others. `cause` only
  /// selects the counter, so `fields` should include it too. At log level `debug` and below, lines
  /// under `warn` are all written.
  void write(Level level, std::string_view cause, Fields fields) {
    if (!enabled(level)) return;
    if (level < Level::warn && enabled(Level::debug)) return log::write(level, message_, fields);
    write_nth(count_line(cause, now()), level, fields, {{"kind", message_}, {"cause", cause}});
  }

  /// Counts one line, and returns how many its cause has had in the current period.
  std::size_t count_line(std::string_view cause, TimePoint time) {
    const std::string key = constant_part_of(cause);
    const std::lock_guard lock{mutex_};
    if (time >= period_end_) {
      period_end_ = time + kPeriod;
      counts_.clear();
    }
    const bool fits = counts_.size() < kMaxCauses || counts_.contains(key);
    return ++counts_[fits ? key : std::string{}];
  }

 private:
  static TimePoint now() { return TimePoint::clock::now(); }

  void write_nth(std::size_t n, Level level, Fields fields, Fields kind) const {
    if (n <= kMaxLines) log::write(level, message_, fields);
    if (n == kMaxLines + 1)
      log::warn("further lines of one kind are left out for up to 10 s", kind);
  }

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
