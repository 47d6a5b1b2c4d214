#pragma once

#include "server/metrics/instruments.hpp"

// The series of shared polls.

namespace gyre::poll_metrics {

/// What caused a poll: the cycle, or a client that lacks a key's value.
enum class Trigger { timer, notification };
enum class ItemResult { changed, unchanged, removed, polled };
enum class PublishResult { applied, skipped };

extern const metrics::Gauge channels;
extern const metrics::Gauge keys;
extern const metrics::Histogram cycle_time;
extern const metrics::Histogram cycle_work_time;
extern const metrics::Histogram call_time;
extern const metrics::Histogram permit_wait_time;
extern const metrics::Counter errors;
extern const metrics::Counter items;
extern const metrics::Histogram request_items;
extern const metrics::Histogram answer_items;
extern const metrics::Counter notifications;
extern const metrics::Counter dropped_notifications;
extern const metrics::Counter publishes;

}  // namespace gyre::poll_metrics
