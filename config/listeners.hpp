#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// The rules for addresses and TLS, and for the paths of the endpoints that share a listener.
void check_listeners(const Config& config, Report& report);

}  // namespace gyre::config
