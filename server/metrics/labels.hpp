#pragma once

#include <cstdint>
#include <string_view>

// The labels whose values are fixed. series.cpp has their texts, in the same order.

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

/// What a message of the client protocol is. The methods of commands come first.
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

/// Whether a client has stated its name, or its version. The text itself is never a label.
enum class Stated : std::uint8_t { no, yes };

/// What goes to and comes from a broker.
enum class Message { publication, join, leave, control };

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

/// What a proxy is asked about.
enum class Event { connect, refresh, subscribe, sub_refresh, publish, rpc };

}  // namespace gyre::metrics
