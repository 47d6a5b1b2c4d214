#pragma once

#include <memory>

#include "server/consumers/consumer.hpp"
#include "server/consumers/source.hpp"

namespace gyre::consumers {

std::unique_ptr<Source> make_kafka_source(Consumer& consumer);

}  // namespace gyre::consumers
