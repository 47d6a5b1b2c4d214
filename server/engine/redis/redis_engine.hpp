#pragma once

#include <memory>
#include <string>

#include "config/sections/redis.hpp"
#include "server/engine/remote.hpp"

namespace gyre {

class LoopGroup;

/// Offers every part. It subscribes to publications only if its broker is started. Borrows `config`
/// and `loops`, which must run on Asio.
std::unique_ptr<RemoteEngine> make_redis_engine(const config::Redis& config, LoopGroup& loops,
                                                const std::string& node_id);

}  // namespace gyre
