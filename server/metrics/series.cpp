#include "server/metrics/series.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

namespace gyre::metrics {
namespace {

using Kind = Histogram::Kind;
constexpr auto kWithZeros = Description::Zeros::shown;

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

const std::vector<double> kCallBounds{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10};
const std::vector<double> kSurveyBounds = joined({.001}, kCallBounds);
const std::vector<double> kCommandBounds = joined({.0001, .00025, .0005}, kSurveyBounds);

const Label kNamespace{"channel_namespace", {""}};
const Label kProtocol{"protocol", {"http"}};
const Label kApiProtocol{"protocol", {"http", "consuming"}};
const Label kAcceptProtocol{"accept_protocol", {""}};
const Label kBrokerName{"broker_name", {""}};

const Label kTransport{
    "transport",
    {"websocket", "sse", "http_stream", "uni_websocket", "uni_sse", "uni_http_stream"}};
const Label kMethod{"method",
                    {"unknown", "connect", "subscribe", "unsubscribe", "publish", "presence",
                     "presence_stats", "history", "rpc", "send", "refresh", "sub_refresh"}};
const Label kFrame{
    "frame_type",
    joined(kMethod.values, {"server_ping", "client_pong", "push_publication", "push_join",
                            "push_leave", "push_unsubscribe", "push_message", "push_subscribe",
                            "push_connect", "push_disconnect", "push_refresh"})};
const Label kClientName{"client_name", {"unnamed", "unregistered"}};
const Label kClientVersion{"client_version", {"unversioned", "unregistered"}};
const Label kMessage{"type", {"publication", "join", "leave", "control"}};
const Label kAction{"action",
                    {"add_client", "remove_client", "add_subscription", "remove_subscription",
                     "broker_subscribe", "broker_unsubscribe", "add_presence", "remove_presence",
                     "presence", "presence_stats", "history", "history_recover",
                     "history_recover_cache", "history_stream_top", "history_remove", "survey"}};
const Label kEvent{"type",
                   {"connect", "refresh", "subscribe", "sub_refresh", "publish", "rpc",
                    "map_publish", "map_remove", "shared_poll_refresh"}};

// These come from the configuration or from the server's own tables.
const Label kProxyName{.name = "name", .extra_values = 64};
const Label kApiMethod{.name = "method", .extra_values = 40};
const Label kLoop{.name = "loop", .extra_values = 1024};

struct Range {
  int first;
  int last;
};

// A backend can make up any number of codes. They must not crowd out the protocol's own.
Label codes(std::initializer_list<Range> of_the_protocol) {
  Label label{.name = "code", .extra_values = 64};
  for (const auto& [first, last] : of_the_protocol) {
    for (int code = first; code <= last; ++code) label.values.push_back(std::to_string(code));
  }
  return label;
}

const Label kErrorCode = codes({{100, 113}});
const Label kDisconnectCode = codes({{3000, 3014}, {3500, 3509}});

}  // namespace

Transport transport_named(std::string_view name) {
  const auto& names = kTransport.values;
  return static_cast<Transport>(std::ranges::find(names, name) - names.begin());
}

// clang-format off
const Sampled build{{"centrifugo_node_build", "Always 1.", {{.name = "version", .extra_values = 1}}}};
const Sampled clients{{"centrifugo_node_num_clients", "Connected clients."}};
const Sampled users{{"centrifugo_node_num_users", "Connected users."}};
const Sampled channels{{"centrifugo_node_num_channels", "Channels that have a subscriber."}};
const Sampled subscriptions{{"centrifugo_node_num_subscriptions", "Subscriptions."}};
const Sampled nodes{{"centrifugo_node_num_nodes", "Nodes that this one knows, itself included."}};
const Counter actions{{"centrifugo_node_action_count",
    "What the node has done, by kind.", {kAction, kNamespace}}};
const Counter sent_to_broker{{"centrifugo_node_messages_sent_count",
    "Messages handed to the broker.", {kMessage, kNamespace}, kWithZeros}};
const Counter received_from_broker{{"centrifugo_node_messages_received_count",
    "Messages that came from the broker.", {kMessage, kNamespace}, kWithZeros}};
const Histogram survey_time{{"centrifugo_node_survey_duration_seconds",
    "Time to get every node's answer.", {{.name = "op", .extra_values = 8}}},
    Kind::seconds_and_summary, kSurveyBounds};
const Histogram pub_sub_lag{{"centrifugo_node_pub_sub_lag_seconds",
    "Time from a publish to its arrival from the broker.", {kNamespace}},
    Kind::seconds, {.001, .005, .01, .025, .05, .1, .2, .5, 1, 2, 5, 10}};
const Histogram broadcast_time{{"centrifugo_node_broadcast_duration_seconds",
    "Time to queue a publication for one loop's subscribers.",
    {{"type", {"publication"}}, kNamespace}},
    Kind::seconds, joined({.000001, .000005, .00001, .00005}, kCommandBounds)};
const Counter filtered_publications{{"centrifugo_node_tags_filter_dropped_publications",
    "Deliveries that a tag filter kept back.", {kNamespace}}};
const Counter refused_at_connection_limit{{"centrifugo_node_client_connection_limit",
    "Connections refused at client.connection_limit."}};
const Counter http_requests{{"centrifugo_node_incoming_http_requests_total",
    "HTTP requests to a route.",
    {{.name = "path", .extra_values = 96},
     {"method", {"GET", "POST", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE"}},
     {.name = "status", .extra_values = 24}}}};

const Histogram command_time{{"centrifugo_client_command_duration_seconds",
    "Time to carry out a client's command.", {kMethod, kNamespace}, kWithZeros},
    Kind::seconds_and_summary, kCommandBounds};
const Counter reply_errors{{"centrifugo_client_num_reply_errors",
    "Commands answered with an error.", {kMethod, kErrorCode, kNamespace}}};
const Counter server_disconnects{{"centrifugo_client_num_server_disconnects",
    "Connections that the server ended.", {kDisconnectCode}}};
const Counter server_unsubscribes{{"centrifugo_client_num_server_unsubscribes",
    "Subscriptions that the server ended.", {codes({{2000, 2000}, {2500, 2502}}), kNamespace}}};
const Counter recoveries{{"centrifugo_client_recover",
    "Attempts to recover a subscription.",
    {{"recovered", {"no", "yes"}}, {"has_recovered_publications", {"no", "yes"}}, kNamespace}}};
const Histogram recovery_size{{"centrifugo_client_recovered_publications",
    "Publications sent by one recovery.", {kNamespace}},
    Kind::count, {0, 1, 2, 3, 5, 10, 20, 50, 100, 250, 500, 1000, 2000, 5000, 10000}};
const Histogram ping_time{{"centrifugo_client_ping_pong_duration_seconds",
    "Time from a ping to its pong.", {kTransport}},
    Kind::seconds, kCommandBounds};
const Counter connections_accepted{{"centrifugo_client_connections_accepted",
    "Clients that have connected.", {kTransport, kClientName, kClientVersion, kAcceptProtocol}}};
const Gauge connections_open{{"centrifugo_client_connections_inflight",
    "Connected clients.", {kTransport, kClientName, kClientVersion, kAcceptProtocol}}};
const Gauge subscriptions_open{{"centrifugo_client_subscriptions_inflight",
    "Subscriptions.", {kClientName, kNamespace}}};

const Counter messages_sent{{"centrifugo_transport_messages_sent",
    "Messages queued for clients.", {kTransport, kFrame, kNamespace}}};
const Counter bytes_sent{{"centrifugo_transport_messages_sent_size",
    "Bytes queued for clients, before framing and compression.", {kTransport, kFrame, kNamespace}}};
const Counter messages_received{{"centrifugo_transport_messages_received",
    "Messages from clients.", {kTransport, kFrame, kNamespace}}};
const Counter bytes_received{{"centrifugo_transport_messages_received_size",
    "Bytes in messages from clients.", {kTransport, kFrame, kNamespace}}};
const Counter close_frames{{"centrifugo_transport_outgoing_close_count",
    "Close frames sent with a disconnect code.", {kTransport, kDisconnectCode}}};

const Histogram api_time{{"centrifugo_api_command_duration_seconds",
    "Time to carry out a call of the server API.", {kApiMethod, kApiProtocol}},
    Kind::seconds_and_summary, kCallBounds};
const Counter api_errors{{"centrifugo_api_command_errors_total",
    "Calls of the server API that failed.",
    {kApiMethod, {.name = "error", .extra_values = 16}, kApiProtocol}}};

const Histogram proxy_time{{"centrifugo_proxy_duration_seconds",
    "Time that the backend took to answer.", {kEvent, kProxyName, kProtocol}},
    Kind::seconds_and_summary, kCallBounds};
const Counter proxy_errors{{"centrifugo_proxy_errors",
    "Calls to the backend that brought no usable answer.", {kEvent, kProxyName, kProtocol}}};
const Gauge proxy_calls{{"centrifugo_proxy_inflight_requests",
    "Calls that the backend has and has not answered.", {kEvent, kProxyName, kProtocol}}};

const Counter suppressed_publications{{"centrifugo_broker_publish_suppressed_count",
    "Publishes dropped for their idempotency key or version.",
    {{"reason", {"idempotency", "version"}}, kNamespace}}};
const Counter redis_errors{{"centrifugo_broker_redis_pub_sub_errors",
    "Faults in Redis's pub/sub.",
    {{"error", {"connection_lost", "malformed_message"}}, kBrokerName}}};
const Counter redis_dropped{{"centrifugo_broker_redis_pub_sub_dropped_messages",
    "Messages from the broker that were dropped because too many were waiting.",
    {{"channel_type", {"client", "control"}}, kBrokerName}, kWithZeros}};
const Sampled redis_buffered{{"centrifugo_broker_redis_pub_sub_buffered_messages",
    "Messages waiting in a loop's mailbox.",
    {{.name = "pub_sub_processor", .extra_values = kLoop.extra_values}, {"channel_type", {"client"}}, kBrokerName}}};

const Gauge queued_bytes{{"gyre_queued_bytes",
    "Bytes held for connections whose sockets are full."}};
const Gauge stalled_connections{{"gyre_stalled_connections",
    "Connections whose sockets are full."}};
const Histogram messages_per_write{{"gyre_messages_per_write",
    "Messages that one write to a socket carries."},
    Kind::count, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}};
const Counter slow_disconnects{{"gyre_slow_disconnects_total",
    "Connections ended for not reading: at a limit on queued bytes, or at write_timeout."}};
const Counter budget_disconnects{{"gyre_queue_budget_disconnects_total",
    "Connections ended at client.total_queue_max_size."}};
const Counter pending_refusals{{"gyre_pending_refusals_total",
    "Connections turned away at client.pending_connection_limit.",
    {{"stage", {"request", "connect"}}}, kWithZeros}};
const Counter overload_refusals{{"gyre_overload_refusals_total",
    "Connections and requests turned away at a limit that follows from descriptors, memory or CPU time.",
    {{"limit", {"clients", "sockets", "input", "api_bodies", "tls_handshakes"}}}, kWithZeros}};
const Sampled history_bytes{{"gyre_history_bytes",
    "Memory that the memory engine's history takes."}};
const Counter history_evictions{{"gyre_history_evictions_total",
    "What was dropped at channel.history_memory_limit.",
    {{"kind", {"publication", "stream"}}}, kWithZeros}};
const Counter skipped_publications{{"gyre_skipped_publications_total",
    "Publications that a client did not get because of slow_consumer: latest."}};
const Counter medium_drops{{"gyre_medium_dropped_publications_total",
    "Publications dropped at medium_queue_max_size."}};
const Histogram loop_lag{{"gyre_loop_lag_seconds",
    "How late a loop was for a timer, tried ten times a second on each."},
    Kind::seconds, joined({.0025}, kCallBounds)};
const Sampled loop_overdue{{"gyre_loop_overdue_seconds",
    "How late the loop is for that timer just now.", {kLoop}}};
const Sampled loop_cpu{{"gyre_loop_cpu_seconds_total",
    "CPU time that the loop's thread has used.", {kLoop}},
    Sampled::Type::counter};
const Sampled mailbox_bytes{{"gyre_loop_mailbox_bytes",
    "Bytes of channel events that the loop has yet to hand out.", {kLoop}}};
const Gauge proxy_waiting{{"gyre_proxy_waiting_calls",
    "Calls in line because max_concurrent_calls are under way.", {kEvent, kProxyName}}};
const Histogram proxy_wait_time{{"gyre_proxy_wait_seconds",
    "Time that a call spent in that line, if it had to wait.", {kEvent, kProxyName}},
    Kind::seconds, kCallBounds};
const Counter proxy_rejections{{"gyre_proxy_turned_away_total",
    "Calls not made because the line was full or took too long.",
    {kEvent, kProxyName, {"reason", {"line_full", "timed_out"}}}}};
const Sampled engine_up{{"gyre_engine_up",
    "1 while the engine can do its work, and otherwise 0.", {{.name = "engine", .extra_values = 8}}}};
const Counter engine_gaps{{"gyre_engine_gaps_total",
    "Times that a channel's subscribers were told that publications may have been lost."}};
// clang-format on

}  // namespace gyre::metrics
