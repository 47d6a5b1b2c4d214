#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

/// What the application's backend is told, and where.
struct Events {
  bool enabled = false;
  std::string endpoint;
  std::string secret;              ///< `whsec_`, then the key in base64.
  std::vector<std::string> types;  ///< Empty: all.
  Duration grace = std::chrono::seconds{5};
  Duration node_timeout = std::chrono::seconds{30};
  Duration timeout = std::chrono::seconds{5};
  std::optional<std::int64_t> max_backlog_size;
  Tls tls;
};

}  // namespace gyre::config
