#include "config/sections/transports.hpp"

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {
namespace {

void add_websocket_options(const Rows& rows, WebSocketOptions& in) {
  OPTION(handler_prefix, "Its path.");
  OPTION(message_size_limit, "Bytes in a message from a client, as sent.", kMessageBytes)
      .protective();
  OPTION(write_timeout, "How long a write may go without progress.", kPositiveTime);
  OPTION(compression, "Accept `permessage-deflate`.");
  OPTION(compression_level,
         "1 is fastest, 9 smallest. -1: zlib's default. -2: Huffman coding only.", {-2, 9});
  OPTION(compression_min_size, "Only messages of more bytes than this are compressed.", kCount);
  OPTION(decompressed_message_size_limit,
         "Bytes in a message from a client, inflated. 0: ten times `message_size_limit`.",
         {0, kGiB})
      .protective();
}

void add_stream(const Rows& rows, HttpStream& in) {
  OPTION(enabled, "Turn the endpoint on.");
  OPTION(handler_prefix, "Its path.");
  OPTION(max_request_body_size, "Bytes in the body of the opening request.", kMessageBytes)
      .protective();
}

void add_uni_stream(const Rows& rows, HttpStream& in) {
  add_stream(rows, in);
  add_rows(rows.under("connect_code_to_http_response"), in.connect_code_to_http_response);
}

}  // namespace

void add_transport_rows(const Rows& rows, Transports& in) {
  OPTION(websocket.disabled, "Turn the endpoint off.").protective();
  add_websocket_options(rows.under("websocket"), in.websocket);

  OPTION(uni_websocket.enabled, "Turn the endpoint on.");
  add_websocket_options(rows.under("uni_websocket"), in.uni_websocket);
  OPTION(uni_websocket.join_push_messages, "Merge waiting pushes into one message, a line each.");
  OPTION(uni_websocket.disable_disconnect_push, "Send no `disconnect` push before closing.");
  OPTION(uni_websocket.disable_closing_handshake, "Close the socket without a close frame.");

  add_stream(rows.under("sse"), in.sse);
  add_stream(rows.under("http_stream"), in.http_stream);
  add_uni_stream(rows.under("uni_sse"), in.uni_sse);
  add_uni_stream(rows.under("uni_http_stream"), in.uni_http_stream);

  OPTION(emulation.handler_prefix,
         "The path to which `sse` and `http_stream` clients post commands.");
  OPTION(emulation.max_request_body_size, "Bytes in such a request's body.", kMessageBytes)
      .protective();
  OPTION(init.enabled, "Turn on an endpoint that answers `{}`, for opening a connection early.");
  OPTION(init.handler_prefix, "Its path.");
}

void validate_transports(const Transports& transports, const SectionReport& report) {
  validate(transports.uni_sse.connect_code_to_http_response,
           report.under("uni_sse.connect_code_to_http_response"));
  validate(transports.uni_http_stream.connect_code_to_http_response,
           report.under("uni_http_stream.connect_code_to_http_response"));
}

}  // namespace gyre::config
