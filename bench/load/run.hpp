#pragma once

#include "bench/load/plan.hpp"
#include "bench/load/result.hpp"

namespace gyre::load {

/// Connects the clients, warms up, measures and disconnects, all on this thread. Throws Failure if
/// the server cannot be reached, or refuses a client or the first message.
Result run(const Plan& plan);

}  // namespace gyre::load
