#include "config/sections/transports.hpp"

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {
namespace {

void add_websocket_options(const Rows& rows, WebSocketOptions& in) {
  OPTION(handler_prefix, "Clients connect at this path.");
  OPTION(message_size_limit, "Limits the bytes in a client's message, as sent.", kMessageBytes)
      .protective();
  OPTION(write_timeout,
         "A client is disconnected when a write to it makes no progress for this long.",
         kPositiveTime);
  OPTION(compression, "Accepts `permessage-deflate` from clients that offer it.");
  OPTION(compression_level,
         "1 is fastest and 9 smallest. -1 is zlib's default, and -2 is Huffman coding only.",
         {-2, 9});
  OPTION(compression_min_size, "Only messages of more bytes than this are compressed.", kCount);
  OPTION(decompressed_message_size_limit,
         "Limits the bytes in a client's message after decompression. 0 means ten times "
         "`message_size_limit`.",
         {0, kGiB})
      .protective();
}

void add_stream(const Rows& rows, HttpStream& in) {
  OPTION(enabled, "Serves this transport.");
  OPTION(handler_prefix, "Clients connect at this path.");
  OPTION(max_request_body_size, "Limits the bytes in the opening request's body.", kMessageBytes)
      .protective();
}

void add_uni_stream(const Rows& rows, HttpStream& in) {
  add_stream(rows, in);
  add_rows(rows.under("connect_code_to_http_response"), in.connect_code_to_http_response);
}

}  // namespace

void add_transport_rows(const Rows& rows, Transports& in) {
  OPTION(websocket.disabled, "Turns the WebSocket transport off.").protective();
  add_websocket_options(rows.under("websocket"), in.websocket);

  OPTION(uni_websocket.enabled, "Serves this transport.");
  add_websocket_options(rows.under("uni_websocket"), in.uni_websocket);
  OPTION(uni_websocket.join_push_messages, "Merges waiting pushes into one message, a line each.");
  OPTION(uni_websocket.disable_disconnect_push, "Sends no `disconnect` push before closing.");
  OPTION(uni_websocket.disable_closing_handshake, "Closes the socket without a close frame.");

  add_stream(rows.under("sse"), in.sse);
  add_stream(rows.under("http_stream"), in.http_stream);
  add_uni_stream(rows.under("uni_sse"), in.uni_sse);
  add_uni_stream(rows.under("uni_http_stream"), in.uni_http_stream);

  OPTION(emulation.handler_prefix,
         "Clients of `sse` and `http_stream` post their commands to this path.");
  OPTION(emulation.max_request_body_size, "Limits the bytes in one POST of commands.",
         kMessageBytes)
      .protective();
  OPTION(init.enabled,
         "Serves an endpoint that answers `{}`, so that a browser can open a connection early.");
  OPTION(init.handler_prefix, "The init endpoint is at this path.");
}

void validate_transports(const Transports& transports, const SectionReport& report) {
  validate(transports.uni_sse.connect_code_to_http_response,
           report.under("uni_sse.connect_code_to_http_response"));
  validate(transports.uni_http_stream.connect_code_to_http_response,
           report.under("uni_http_stream.connect_code_to_http_response"));
}

}  // namespace gyre::config
