#pragma once

#include "server/metrics/instruments.hpp"

// Each of these has the label consumer_name. docs/metrics.md describes them.

namespace gyre::consumers {

extern const metrics::Counter processed_messages;
extern const metrics::Counter dropped_messages;
extern const metrics::Counter failed_attempts;
extern const metrics::Sampled source_up;
extern const metrics::Sampled waiting_messages;

}  // namespace gyre::consumers
