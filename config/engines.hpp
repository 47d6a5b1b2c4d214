#pragma once

#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// The Redis objects that the node connects by, each with its key.
std::vector<std::pair<std::string, Redis*>> redis_in_use(Config& config);

/// The TLS objects of those and of a NATS broker, each with its key.
std::vector<std::pair<std::string, Tls*>> engine_tls_in_use(Config& config);

/// The rules for engines, and for the options that ask something of them.
void check_engines(const Config& config, Report& report);

}  // namespace gyre::config
