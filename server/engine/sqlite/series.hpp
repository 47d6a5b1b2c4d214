#pragma once

#include "server/metrics/instruments.hpp"

namespace gyre::sqlite::series {

/// The label of `failed_calls`.
enum class Cause { line_full, stalled, write_failed };

extern const metrics::Histogram commit_time;
extern const metrics::Histogram calls_per_commit;
extern const metrics::Sampled waiting_bytes;
extern const metrics::Counter failed_calls;

}  // namespace gyre::sqlite::series
