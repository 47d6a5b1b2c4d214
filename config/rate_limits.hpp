#pragma once

#include <utility>

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// The operations on a channel, whose limits a namespace can override.
constexpr std::pair<const char*, OperationLimit CommandLimits::*> kChannelOperations[] = {
    {"subscribe", &CommandLimits::subscribe},
    {"unsubscribe", &CommandLimits::unsubscribe},
    {"publish", &CommandLimits::publish},
    {"history", &CommandLimits::history},
    {"presence", &CommandLimits::presence},
    {"presence_stats", &CommandLimits::presence_stats},
    {"sub_refresh", &CommandLimits::sub_refresh},
};

void check_rate_limits(const Config& config, Report& report);

}  // namespace gyre::config
