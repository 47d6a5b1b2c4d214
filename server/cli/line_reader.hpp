#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace gyre::cli {

/// Reads standard input line by line. Throws CliError if it cannot be read.
class LineReader {
 public:
  explicit LineReader(std::size_t max_size) : max_size_{max_size} {}

  /// Whether next() would return without blocking.
  bool is_ready();

  /// The next line without its LF or CRLF, or nothing at the end of the input. A line longer than
  /// `max_size` may be truncated, to a length still over that size. Do not read on after such a
  /// line.
  std::optional<std::string> next();

 private:
  bool has_line();
  void read_more();

  std::size_t max_size_;
  std::string buffer_;
  std::size_t start_ = 0;  // Of the next line.
  std::size_t end_ = 0;    // No LF lies between start_ and this.
  bool ended_ = false;
};

}  // namespace gyre::cli
