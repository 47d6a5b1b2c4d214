#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gyre::proto {

/// Why an input was refused. It quotes none of the input, so it is safe to log.
struct DecodeError {
  std::string_view cause;  // A literal.
  std::size_t offset = 0;  // Bytes from the start of the input.

  /// Such as "expected a string at byte 12".
  std::string describe() const { return std::string{cause} + " at byte " + std::to_string(offset); }
};

}  // namespace gyre::proto
