#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "config/sections/consumers.hpp"

namespace gyre::consumers::kafka {

/// A partition is not fetched while this much of it waits. One more fetch may have been under way.
inline constexpr std::size_t kMaxQueuedBytes = std::size_t{4} << 20;
std::size_t max_queued_records(const config::KafkaConsumer& config);

Duration dial_timeout(const config::KafkaConsumer& config);

using Properties = std::vector<std::pair<const char*, std::string>>;

/// Translates the options into librdkafka's, except for the client's certificate. The values
/// include secrets.
Properties properties_of(const config::KafkaConsumer& config);

}  // namespace gyre::consumers::kafka
