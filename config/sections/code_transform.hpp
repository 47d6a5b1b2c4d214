#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gyre::config {

/// Replaces the outcome of a connect that failed with `code`.
template <class To>
struct CodeTransform {
  std::int64_t code = 0;
  To to;
};

template <class To>
struct CodeTransforms {
  bool enabled = false;
  std::vector<CodeTransform<To>> transforms;  ///< No two have the same code.
};

struct ToDisconnect {
  std::int64_t code = 0;
  std::string reason;  ///< ASCII, at most 123 bytes.
};

struct ToHttpResponse {
  std::int64_t status_code = 0;
  std::string body;  ///< Empty: the text of the code.
};

}  // namespace gyre::config
