#pragma once

#include "config/sections/redis.hpp"

namespace gyre::config {

/// Fills `redis.shards` from its addresses and the keys beside them, or reports why it cannot. Any
/// part of a faulty address may be a password, so the messages quote none of it.
void resolve_shards(Redis& redis, const SectionReport& report);

}  // namespace gyre::config
