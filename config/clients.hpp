#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// The rules for `client`, but for its proxies and rate limits, and for what a failed connect is
/// turned into.
void check_clients(const Config& config, Report& report);

}  // namespace gyre::config
