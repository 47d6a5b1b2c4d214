#pragma once

#include <cstdlib>
#include <string>

#include <gtest/gtest.h>

namespace gyre::testing {

/// Whether GYRE_SIMULATION_RUNS replaces the usual number of runs.
inline bool are_seeds_chosen() { return std::getenv("GYRE_SIMULATION_RUNS") != nullptr; }

/// Calls `run(seed)` for each seed from GYRE_SIMULATION_SEED or 1, until the test has failed.
void for_each_seed(unsigned usual_runs, const auto& run) {
  const auto setting = [](const char* name, unsigned otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : otherwise;
  };
  const unsigned first = setting("GYRE_SIMULATION_SEED", 1);
  const unsigned end = first + setting("GYRE_SIMULATION_RUNS", usual_runs);
  for (unsigned seed = first; seed < end && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("GYRE_SIMULATION_SEED=" + std::to_string(seed));
    run(seed);
  }
}

}  // namespace gyre::testing
