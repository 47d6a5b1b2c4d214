#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"

namespace gyre::config {

/// Says what a client of a one-way transport gets when its connect fails with `code`.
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

void add_rows(const Rows& rows, CodeTransforms<ToDisconnect>& in);
void add_rows(const Rows& rows, CodeTransforms<ToHttpResponse>& in);
void validate(const CodeTransforms<ToDisconnect>& section, const SectionReport& report);
void validate(const CodeTransforms<ToHttpResponse>& section, const SectionReport& report);

}  // namespace gyre::config
