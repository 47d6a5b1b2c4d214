#pragma once

#include <string>

namespace gyre::config {

struct Admin {
  bool enabled = false;
  std::string handler_prefix;  ///< Once loaded, empty for the root.
  std::string password;
  std::string secret;
  bool insecure = false;
  bool external = false;  ///< Moves it from the internal listener to the external one.
};

}  // namespace gyre::config
