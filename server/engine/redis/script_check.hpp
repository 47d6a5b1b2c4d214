#pragma once

#include <string>

#include "server/engine/redis/shards.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/async.hpp"

namespace gyre::redis {

/// Runs the real scripts once on every shard, under a throwaway name, and deletes what they stored.
/// A Redis that answers but forbids something thus fails at start-up, with its own error.
///
/// `parts` belong to the engine that has these shards. The broker is checked only if it has been
/// started, and maps only if `parts` has them. A shard that refuses all writes, as a full one
/// does, is skipped, since that may pass.
///
/// Threads: the first shard's loop.
Async<EngineResult<Done>> check_scripts(const Shards& shards, EngineParts parts,
                                        std::string node_id);

}  // namespace gyre::redis
