#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

struct Rows;

void add_events(const Rows& rows, Events& in);
void check_events(const Config& config, Report& report);

}  // namespace gyre::config
