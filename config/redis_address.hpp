#pragma once

#include <string>

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// Fills `redis.shards` from its addresses and the keys beside them, which start with `prefix`, or
/// reports why not. Any part of a faulty address may be a password, so messages quote none.
void resolve_shards(Redis& redis, const std::string& prefix, Report& report);

}  // namespace gyre::config
