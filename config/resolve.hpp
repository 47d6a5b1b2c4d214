#pragma once

#include "config/config.hpp"
#include "config/environment.hpp"
#include "config/report.hpp"

namespace gyre::config {

/// Puts paths and Redis addresses in the one form that the server reads.
void normalise(Config& config, Report& report);

/// In the objects that are in use, replaces each `*_pem` value and `${GYRE_VAR_X}` by what it
/// stands for. It comes before normalise(), which copies TLS objects into Redis shards.
void resolve_references(Config& config, const Variables& variables, Report& report);

}  // namespace gyre::config
