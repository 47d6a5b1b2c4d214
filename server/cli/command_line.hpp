#pragma once

#include <string>
#include <vector>

namespace gyre::cli {

/// Runs the subcommand that `arguments` name, or the server if there is none, and returns the
/// process's exit status. `arguments` does not include the program's name.
int run(std::vector<std::string> arguments);

}  // namespace gyre::cli
