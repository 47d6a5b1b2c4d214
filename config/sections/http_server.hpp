#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

struct HttpServer {
  std::string address;                        ///< Empty: every interface.
  std::int64_t port = 8000;                   ///< 0: any free port.
  std::string internal_address;               ///< Empty: `address`.
  std::optional<std::int64_t> internal_port;  ///< Unset: `port`. 0: any free port.
  Tls tls;
  bool tls_external = false;  ///< Keeps `tls` off the internal listener.
  Tls internal_tls;
  std::vector<std::string> trusted_networks{"private"};  ///< util/networks.hpp has the syntax.
  std::vector<std::string> allowed_hosts;

  /// Whether the internal endpoints have a listener of their own.
  bool has_internal_listener() const {
    return (!internal_address.empty() && internal_address != address) ||
           (internal_port && (*internal_port == 0 || *internal_port != port));
  }
};

void add_rows(const Rows& rows, HttpServer& in);
void validate(const HttpServer& server, const SectionReport& report);

}  // namespace gyre::config
