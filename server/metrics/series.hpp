#pragma once

#include <chrono>
#include <cstddef>

#include "server/metrics/instruments.hpp"
#include "server/metrics/labels.hpp"

// The node's metrics, each with the labels that a call has to give. docs/metrics.md describes them.

namespace gyre::metrics {

/// How often each loop's state and the CPU use are sampled.
inline constexpr std::chrono::seconds kSampleInterval{1};

// Series that Centrifugo has too.

extern const Sampled build;  // version
extern const Sampled clients;
extern const Sampled users;
extern const Sampled channels;
extern const Sampled subscriptions;
extern const Sampled nodes;
extern const Counter actions;               // Action
extern const Counter sent_to_broker;        // BrokerMessage
extern const Counter received_from_broker;  // BrokerMessage
extern const Histogram survey_time;         // op
extern const Histogram pub_sub_lag;
extern const Histogram broadcast_time;
extern const Counter filtered_publications;
extern const Counter refused_at_connection_limit;
extern const Counter http_requests;  // path, method, status

extern const Histogram command_time;       // Frame
extern const Counter reply_errors;         // Frame, code
extern const Counter server_disconnects;   // code
extern const Counter server_unsubscribes;  // code
extern const Counter recoveries;           // recovered, has_recovered_publications
extern const Histogram recovery_size;
extern const Histogram ping_time;           // Transport
extern const Counter connections_accepted;  // Transport, Provided name, Provided version
extern const Gauge connections_open;        // Transport, Provided name, Provided version
extern const Gauge subscriptions_open;      // Provided name

extern const Counter messages_sent;      // Transport, Frame
extern const Counter bytes_sent;         // Transport, Frame
extern const Counter messages_received;  // Transport, Frame
extern const Counter bytes_received;     // Transport, Frame
extern const Counter close_frames;       // Transport, code

extern const Histogram api_time;  // method, ApiProtocol
extern const Counter api_errors;  // method, error, ApiProtocol

extern const Histogram proxy_time;  // ProxyEvent, name
extern const Counter proxy_errors;  // ProxyEvent, name
extern const Gauge proxy_calls;     // ProxyEvent, name

extern const Counter suppressed_publications;  // reason
extern const Counter redis_errors;             // error
extern const Counter redis_dropped;            // channel_type
extern const Sampled redis_buffered;           // loop

// Gyre's own.

extern const Gauge queued_bytes;
extern const Gauge stalled_connections;
extern const Histogram messages_per_write;
extern const Counter slow_disconnects;
extern const Counter budget_disconnects;
extern const Counter pending_refusals;   // stage
extern const Counter overload_refusals;  // limit
extern const Sampled history_bytes;
extern const Counter history_evictions;  // kind
extern const Counter skipped_publications;
extern const Counter medium_drops;
extern const Histogram loop_lag;
extern const Sampled loop_overdue;       // loop
extern const Sampled loop_cpu;           // loop
extern const Sampled mailbox_bytes;      // loop
extern const Gauge proxy_waiting;        // ProxyEvent, name
extern const Histogram proxy_wait_time;  // ProxyEvent, name
extern const Counter proxy_rejections;   // ProxyEvent, name, reason
extern const Sampled engine_up;          // engine
extern const Counter engine_gaps;

inline void count(Action action) { actions.at(action).add(); }

inline void count_sent(Transport transport, Frame frame, std::size_t bytes,
                       std::size_t messages = 1) {
  messages_sent.at(transport, frame).add(messages);
  bytes_sent.at(transport, frame).add(bytes);
}

}  // namespace gyre::metrics
