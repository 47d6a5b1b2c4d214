#pragma once

#include <string>

#include "config/schema/report.hpp"

namespace gyre::config {

/// Thrown when a file cannot be read or parsed. It quotes nothing from the file.
struct DocumentError {
  int line = 0;  ///< 0 if it concerns the whole file.
  std::string problem;
  std::string remedy;
  bool is_syntax = false;  ///< The problem is a parser's message, and the remedy is a guess.

  /// Converts it to a problem in the file or variable `source`.
  Problem in(const std::string& source) const;
};

/// Returns a file's content, of at most 4 MiB. Throws DocumentError.
std::string read_bytes(const std::string& path);

}  // namespace gyre::config
