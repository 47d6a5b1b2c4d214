#pragma once

#include <memory>
#include <string>

#include "config/sections/redis.hpp"
#include "server/engine/remote.hpp"

namespace gyre {

class LoopGroup;

/// Offers every part. It subscribes to publications only if its broker is started. Borrows `config`
/// and `loops`, which must run on Asio. If a node starts the brokers of two engines, they may
/// turn out to be on one Redis, so the second needs a `publisher_id` to use in place of `node_id`.
std::unique_ptr<RemoteEngine> make_redis_engine(const config::Redis& config, LoopGroup& loops,
                                                const std::string& node_id,
                                                const std::string& publisher_id = {});

}  // namespace gyre
