#pragma once

#include "server/cli/config_commands.hpp"

namespace gyre::cli {

/// Runs the server: reloads on SIGHUP, drains and stops on SIGTERM or SIGINT, and returns the exit
/// status. If stopping outlasts `shutdown.timeout`, it ends the process with status 1.
int serve(const ConfigArguments& arguments);

}  // namespace gyre::cli
