#pragma once

#include <string>

namespace gyre::config {

/// Once loaded, and if `enabled`, each `*_pem` member is empty or PEM text, however it was given.
struct Tls {
  bool enabled = false;
  std::string cert_pem;
  std::string key_pem;
  std::string client_ca_pem;  ///< A listener demands a client certificate signed by one of these.

  // For dialling only.
  std::string server_ca_pem;  ///< Empty: the system's roots.
  bool insecure_skip_verify = false;
  std::string server_name;
};

}  // namespace gyre::config
