#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// Runs the checks of every section, and then those that concern several sections.
void validate(Config config, Report& report);

/// Warns of each setting in effect that lets strangers in, and says what it opens: an option with
/// `insecure` in its name, an origin pattern that any site can match, and a short secret.
void warn_of_risks(Config config, Report& report);

}  // namespace gyre::config
