#pragma once

#include <string>

#include "config/schema/types.hpp"

namespace gyre::config {

struct Admin {
  bool enabled = false;
  std::string handler_prefix;  ///< After loading, the root is empty rather than "/".
  std::string password;
  std::string secret;
  bool insecure = false;
  bool external = false;  ///< Moves it from the internal listener to the external one.
};

void add_rows(const Rows& rows, Admin& in);
void validate(const Admin& admin, const SectionReport& report);

}  // namespace gyre::config
