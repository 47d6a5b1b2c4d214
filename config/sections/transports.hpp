#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "config/schema/types.hpp"
#include "config/sections/code_transform.hpp"

namespace gyre::config {

// Once loaded, a handler_prefix starts with a slash and, unless it is "/", does not end with one.

struct WebSocketOptions {
  std::string handler_prefix;
  std::int64_t message_size_limit = 64 * 1024;
  Duration write_timeout = std::chrono::seconds{1};
  bool compression = false;
  std::int64_t compression_level = 1;     ///< zlib's -1 to 9, or -2 for Huffman coding only.
  std::int64_t compression_min_size = 0;  ///< Only longer messages are compressed.
  std::int64_t decompressed_message_size_limit = 0;  ///< Read it through inflated_size_limit().

  std::int64_t inflated_size_limit() const {
    return decompressed_message_size_limit > 0 ? decompressed_message_size_limit
                                               : 10 * message_size_limit;
  }
};

struct WebSocket : WebSocketOptions {
  WebSocket() { handler_prefix = "/connection/websocket"; }

  bool disabled = false;
};

struct UniWebSocket : WebSocketOptions {
  UniWebSocket() { handler_prefix = "/connection/uni_websocket"; }

  bool enabled = false;
  bool join_push_messages = false;
  bool disable_disconnect_push = false;
  bool disable_closing_handshake = false;
};

/// A transport whose messages to the client are the body of one HTTP response.
struct HttpStream {
  explicit HttpStream(const char* path = "/") : handler_prefix{path} {}

  bool enabled = false;
  std::string handler_prefix;
  std::int64_t max_request_body_size = 64 * 1024;
  CodeTransforms<ToHttpResponse> connect_code_to_http_response;  ///< One-way transports only.
};

/// Served if `sse` or `http_stream` is enabled.
struct Emulation {
  std::string handler_prefix = "/emulation";
  std::int64_t max_request_body_size = 64 * 1024;
};

struct Init {
  bool enabled = false;
  std::string handler_prefix = "/connection/init";
};

/// The sections of all the endpoints for clients. Their keys are at the top level.
struct Transports {
  WebSocket websocket;
  UniWebSocket uni_websocket;
  HttpStream sse{"/connection/sse"};
  HttpStream http_stream{"/connection/http_stream"};
  HttpStream uni_sse{"/connection/uni_sse"};
  HttpStream uni_http_stream{"/connection/uni_http_stream"};
  Emulation emulation;
  Init init;
};

void add_transport_rows(const Rows& rows, Transports& in);
void validate_transports(const Transports& transports, const SectionReport& report);

}  // namespace gyre::config
