#pragma once

#include "config/config.hpp"
#include "config/report.hpp"

namespace gyre::config {

/// Warns of sections that are filled in and do nothing, because their switch is never mentioned.
void check_forgotten_switches(const Config& config, Report& report);

}  // namespace gyre::config
