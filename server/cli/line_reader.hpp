#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace gyre::cli {

/// Standard input, a line at a time. Each member throws Failure if it cannot be read.
class LineReader {
 public:
  explicit LineReader(std::size_t max_size) : max_size_{max_size} {}

  /// Whether next() would return without waiting for the writer.
  bool is_ready();

  /// The next line, without its LF or CRLF; nothing at the end. A line that is longer than
  /// `max_size` may come cut, though still longer than that, and must be the last one asked for.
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
