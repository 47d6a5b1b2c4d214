#pragma once

#include <string>
#include <string_view>

#include "util/base64.hpp"
#include "util/expected.hpp"
#include "util/utf8.hpp"

namespace gyre {

struct PayloadError {
  std::string_view reason;  ///< A string literal.
};

/// A payload that a backend gives as JSON or as base64. If it gives both, base64 is used.
struct JsonOrBase64 {
  Expected<std::string, PayloadError> bytes() const {
    if (base64.empty()) {
      // Other bytes cannot be sent to JSON clients: each subscriber would be closed for good.
      if (is_utf8(json)) return std::string{json};
      return PayloadError{"a payload is not UTF-8: send other bytes as base64"};
    }
    // Many encoders, such as Ruby's and base64(1), break their output into lines.
    std::string digits = base64;
    std::erase_if(digits, [](char c) { return c == '\n' || c == '\r'; });
    if (auto decoded = base64_decode(digits)) return std::move(*decoded);
    return PayloadError{"invalid base64: use the standard alphabet, with padding"};
  }

  std::string_view json;
  std::string base64;
};

}  // namespace gyre
