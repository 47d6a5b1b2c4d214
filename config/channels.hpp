#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// The rules for `channel`, and for the options of each namespace.
void check_channels(const Channel& channel, Report& report);

}  // namespace gyre::config
