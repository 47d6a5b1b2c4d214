#pragma once

#include <memory>

#include "server/consumers/consumer.hpp"
#include "server/consumers/source.hpp"

namespace gyre::consumers {

/// Throws if the certificates for Redis are unusable.
std::unique_ptr<Source> make_redis_stream_source(Consumer& consumer);

}  // namespace gyre::consumers
