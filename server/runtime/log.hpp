#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>

/// Structured logging: a fixed message and named values, which stay text whatever they hold.
/// Any thread may log, and none waits for the output. Nothing is written before start().
namespace gyre::log {

enum class Level { trace, debug, info, warn, error, fatal, none };

/// Borrows its key and its text for the length of the call.
struct Field {
  Field(std::string_view name, std::string_view text) : key{name}, value{text} {}
  Field(std::string_view name, std::integral auto number)
      : key{name}, value{static_cast<std::int64_t>(number)} {}

  std::string_view key;
  std::variant<std::string_view, std::int64_t> value;
};

using Fields = std::initializer_list<Field>;

/// Sends lines of `level` and above to `file` as JSON; with no file, as text to standard output if
/// that is a terminal, else as JSON to standard error. Throws if the file cannot be opened.
void start(Level level, const std::string& file);

/// Between start() and stop(), on their thread.
void set_level(Level level);

/// Opens the file anew, if there is one, for after it has been moved away. If that fails, it says
/// so and keeps the old one. On the thread of start().
void reopen();

/// Takes no more lines, and waits for those queued to be written: two seconds at most.
void stop();

bool enabled(Level level);
void write(Level level, std::string_view message, Fields fields);

inline void debug(std::string_view message, Fields fields = {}) {
  write(Level::debug, message, fields);
}
inline void info(std::string_view message, Fields fields = {}) {
  write(Level::info, message, fields);
}
inline void warn(std::string_view message, Fields fields = {}) {
  write(Level::warn, message, fields);
}
inline void error(std::string_view message, Fields fields = {}) {
  write(Level::error, message, fields);
}
inline void fatal(std::string_view message, Fields fields = {}) {
  write(Level::fatal, message, fields);
}

}  // namespace gyre::log
