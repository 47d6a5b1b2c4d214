#pragma once

#include <optional>

#include "bench/load/plan.hpp"

namespace gyre::load {

/// Returns nothing if it has printed the help. Throws Failure if the arguments are invalid.
std::optional<Plan> parse_command_line(int argc, const char* const* argv);
/// The same for `gyre-bench crowd`. The first of `argv` is the word `crowd`.
std::optional<CrowdPlan> parse_crowd_command_line(int argc, const char* const* argv);

}  // namespace gyre::load
