#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// Checks what a single option's type and range cannot: patterns, names, and options that need or
/// rule out one another.
void validate(const Config& config, Report& report);

}  // namespace gyre::config
