#pragma once

#include <cstdint>
#include <string_view>

// Labels with a fixed set of values. series.cpp lists their strings in the same order.

namespace gyre::metrics {

enum class Transport : std::uint8_t {
  websocket,
  sse,
  http_stream,
  uni_websocket,
  uni_sse,
  uni_http_stream,
  other,
};

Transport transport_named(std::string_view name);

/// The type of a client protocol message. The methods of commands come first.
enum class Frame : std::uint8_t {
  unknown,
  connect,
  subscribe,
  unsubscribe,
  publish,
  presence,
  presence_stats,
  history,
  rpc,
  send,
  refresh,
  sub_refresh,

  server_ping,
  client_pong,
  push_publication,
  push_join,
  push_leave,
  push_unsubscribe,
  push_message,
  push_subscribe,
  push_connect,
  push_disconnect,
  push_refresh,
};

/// Whether a client has provided its name or its version. The text itself is never a label.
enum class Provided : std::uint8_t { no, yes };

/// The type of a message sent to or received from a broker.
enum class BrokerMessage { publication, join, leave, control };

enum class Action {
  add_client,
  remove_client,
  add_subscription,
  remove_subscription,
  broker_subscribe,
  broker_unsubscribe,
  add_presence,
  remove_presence,
  presence,
  presence_stats,
  history,
  history_recover,
  history_recover_cache,
  history_stream_top,
  history_remove,
  survey,
};

/// How a call has reached the server API.
enum class ApiProtocol { http, consuming };

/// The kind of request sent to a backend proxy.
enum class ProxyEvent {
  connect,
  refresh,
  subscribe,
  sub_refresh,
  publish,
  rpc,
  map_publish,
  map_remove,
  shared_poll_refresh
};

}  // namespace gyre::metrics
