#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// Refuses a section that is filled in and would do nothing, because no source sets its `enabled`
/// or `type`. Setting that switch, even to its default, shows that the operator knows of it.
/// `report` must be that of the load, which knows what was set.
void check_forgotten_switches(const Config& config, Report& report);

}  // namespace gyre::config
