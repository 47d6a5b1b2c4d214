#include "server/engine/map_series.hpp"

namespace gyre::map_series {

const metrics::Counter expired_keys{
    {"centrifugo_map_broker_cleanup_removed_count", "Keys of maps that expired."}};
const metrics::Counter cleanup_errors{
    {"centrifugo_map_broker_cleanup_errors_count", "Failed attempts to remove expired keys."}};
const metrics::Sampled cleanup_lag{
    {"centrifugo_map_broker_cleanup_lag_seconds",
     "How long the most overdue key of the last cleanup had been expired."}};
const metrics::Sampled memory_bytes{
    {"gyre_map_bytes", "The memory that counts towards channel.map_memory_limit."}};

}  // namespace gyre::map_series
