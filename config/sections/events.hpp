#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

/// The webhook that tells the application's backend about connections, users and channels.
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

void add_rows(const Rows& rows, Events& in);
void validate(const Events& events, const SectionReport& report);

}  // namespace gyre::config
