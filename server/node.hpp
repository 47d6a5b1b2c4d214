#pragma once

#include "config/config.hpp"

namespace gyre {

/// The configuration has passed checkconfig. Serves until SIGTERM or SIGINT, closes every client,
/// and returns the exit status. Throws, with a line for the operator, if it cannot start. If
/// stopping outlasts `shutdown.timeout`, it ends the process with status 1.
int run_node(const config::Config& config);

}  // namespace gyre
