#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>

/// Structured logging: a fixed message with named values, which are escaped whatever they contain.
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

/// Starts to write lines of `level` and above to `file`, as JSON. With no file, they go to standard
/// output as text if that is a terminal, and otherwise to standard error as JSON. Throws if the
/// file cannot be opened.
void start(Level level, const std::string& file);

/// Call it between start() and stop(), on the thread that calls them.
void set_level(Level level);

/// Reopens the log file, if there is one, after a rotation. If that fails, it logs the error and
/// keeps the old file. Call it on the thread that called start().
void reopen();

/// Stops accepting lines, and waits up to two seconds for the queued ones to be written.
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
