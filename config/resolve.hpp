#pragma once

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// Puts paths and Redis addresses in the one form that the server reads.
void normalise(Config& config, Report& report);

/// In the TLS objects that are in use, replaces each `*_pem` value by the PEM text that it stands
/// for. It comes before normalise(), which copies TLS objects into Redis shards.
void resolve_pem_in_use(Config& config, Report& report);

}  // namespace gyre::config
