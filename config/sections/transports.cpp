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

}  // namespace

void add_rows(const Rows& rows, WebSocket& in) {
  OPTION(disabled, "Turn the endpoint off.").protective();
  add_websocket_options(rows, in);
}

void add_rows(const Rows& rows, UniWebSocket& in) {
  OPTION(enabled, "Turn the endpoint on.");
  add_websocket_options(rows, in);
  OPTION(join_push_messages, "Merge waiting pushes into one message, a line each.");
  OPTION(disable_disconnect_push, "Send no `disconnect` push before closing.");
  OPTION(disable_closing_handshake, "Close the socket without a close frame.");
}

void add_rows(const Rows& rows, HttpStream& in) {
  OPTION(enabled, "Turn the endpoint on.");
  OPTION(handler_prefix, "Its path.");
  OPTION(max_request_body_size, "Bytes in the body of the opening request.", kMessageBytes)
      .protective();
}

void add_one_way_rows(const Rows& rows, HttpStream& in) {
  add_rows(rows, in);
  add_rows(rows.under("connect_code_to_http_response"), in.connect_code_to_http_response);
}

void add_rows(const Rows& rows, Emulation& in) {
  OPTION(handler_prefix, "The path to which `sse` and `http_stream` clients post commands.");
  OPTION(max_request_body_size, "Bytes in such a request's body.", kMessageBytes).protective();
}

void add_rows(const Rows& rows, Init& in) {
  OPTION(enabled, "Turn on an endpoint that answers `{}`, for opening a connection early.");
  OPTION(handler_prefix, "Its path.");
}

void validate(const HttpStream& stream, const SectionReport& report) {
  validate(stream.connect_code_to_http_response, report.under("connect_code_to_http_response"));
}

}  // namespace gyre::config
