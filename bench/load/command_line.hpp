#pragma once

#include <optional>

#include "bench/load/plan.hpp"

namespace gyre::load {

/// Nothing if help was asked for, which it has then printed. Throws Failure if it makes no sense.
std::optional<Plan> parse_command_line(int argc, const char* const* argv);
/// The same for what follows `gyre-bench`, if that starts with `crowd`.
std::optional<CrowdPlan> parse_crowd_command_line(int argc, const char* const* argv);

}  // namespace gyre::load
