#pragma once

#include "server/metrics/instruments.hpp"

// The metrics that the stores of maps share.

namespace gyre::map_series {

extern const metrics::Counter expired_keys;
extern const metrics::Counter cleanup_errors;
/// In seconds: how long the most overdue key of the last cleanup had been expired.
extern const metrics::Sampled cleanup_lag;
extern const metrics::Sampled memory_bytes;

}  // namespace gyre::map_series
