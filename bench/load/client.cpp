#include "bench/load/client.hpp"

#include <zlib.h>

#include <array>
#include <cstdint>
#include <utility>

namespace gyre::load {
namespace {

/// One for each thread, because setting it up costs more than a small message does.
struct Inflater {
  Inflater() { inflateInit2(&stream, -MAX_WBITS); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  std::string input;
  std::array<char, 16 << 10> output{};
};

/// Decompresses a permessage-deflate message in place. It must have been compressed without context
/// takeover. Returns false if it is invalid or too large.
bool inflate_message(std::string& message) {
  thread_local Inflater inflater;
  auto& [stream, input, output] = inflater;
  // The sender has removed these four bytes from the end (RFC 7692, section 7.2.1).
  input.assign(message).append(std::string_view{"\0\0\xff\xff", 4});
  message.clear();
  inflateReset(&stream);
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  do {
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream, Z_SYNC_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return false;
    message.append(output.data(), output.size() - stream.avail_out);
    if (message.size() > TcpConnection::max_message_bytes) return false;
  } while (stream.avail_out == 0);
  return true;
}

std::string describe_close(std::string_view payload) {
  std::string text = "the server closed the WebSocket";
  if (payload.size() < 2) return text;
  const int code =
      static_cast<std::uint8_t>(payload[0]) << 8 | static_cast<std::uint8_t>(payload[1]);
  text += ": " + quote(payload.substr(2)) + " (" + std::to_string(code) + ")";
  // 3500 (invalid token) means a wrong token, and 3501 (bad request) a missing one.
  if (code == 3500 || code == 3501) text += "; check --token-secret";
  return text;
}

}  // namespace

Client::Client(Poller& poller, const Endpoint& endpoint, const Protocol& protocol,
               ClientHandshake handshake)
    : TcpConnection{poller, endpoint}, protocol_{protocol}, handshake_{std::move(handshake)} {}

void Client::join() {
  open();
  const std::string get =
      "GET " + handshake_.path + " HTTP/1.1\r\nHost: " + address().authority() + "\r\n";
  if (is_one_way(handshake_.transport)) return send(get + "\r\n");
  if (handshake_.transport == Transport::sse) {
    std::string request;
    append_post(request, handshake_.path, post_headers(address()), handshake_.commands.size());
    return send(request + std::exchange(handshake_.commands, {}));
  }
  std::string request = get +
                        "Upgrade: websocket\r\nConnection: Upgrade\r\n"
                        "Sec-WebSocket-Key: Z3lyZS1iZW5jaC1ub25jZQ==\r\n"
                        "Sec-WebSocket-Version: 13\r\n";
  if (!handshake_.subprotocol.empty()) {
    request += "Sec-WebSocket-Protocol: " + handshake_.subprotocol + "\r\n";
  }
  if (handshake_.transport == Transport::deflate) {
    request += "Sec-WebSocket-Extensions: permessage-deflate; server_no_context_takeover\r\n";
  }
  send(request + "\r\n");
}

void Client::on_input(std::string_view& input) {
  const bool sse = is_sse(handshake_.transport);
  if (!upgraded_) {
    const std::optional<HttpMessage> response = take_http_head(input);
    if (!response) return;
    sse ? start_event_stream(*response) : start_websocket(*response);
  }
  if (sse) return read_events(input);
  while (is_open()) {
    const std::optional<Frame> frame = take_frame(input);
    if (!frame) return;
    read_frame(*frame);
  }
}

void Client::start_websocket(const HttpMessage& response) {
  if (response.status() != 101) {
    return fail("the WebSocket upgrade at " + address().path + " was answered with " +
                quote(response.first_line()));
  }
  if (handshake_.transport == Transport::deflate &&
      response.header("sec-websocket-extensions").empty()) {
    return fail("the server declined to compress; check websocket.compression");
  }
  upgraded_ = true;
  send(std::exchange(handshake_.commands, {}));
  on_upgraded();
  if (has_joined()) on_joined();
}

void Client::start_event_stream(const HttpMessage& response) {
  if (response.status() != 200) {
    std::string text = "the request for SSE at " + address().path + " was answered with " +
                       quote(response.first_line());
    if (response.status() == 401) text += "; check --token-secret";
    if (response.status() == 404) {
      text += is_one_way(handshake_.transport) ? "; check uni_sse.enabled" : "; check sse.enabled";
    }
    return fail(text);
  }
  upgraded_ = true;
  chunked_ = response.is_chunked();
}

void Client::read_events(std::string_view& input) {
  if (!chunked_) unread_ += std::exchange(input, {});
  while (const std::optional<std::string_view> chunk = take_chunk(input)) unread_ += *chunk;

  constexpr std::string_view data_field = "data: ";
  std::string_view rest = unread_;
  for (std::size_t end = 0; is_open() && (end = rest.find('\n')) != rest.npos;) {
    std::string_view line = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    if (!line.starts_with(data_field)) continue;
    line.remove_prefix(data_field.size());
    protocol_.read(line, *this);
  }
  unread_.erase(0, unread_.size() - rest.size());
  if (unread_.size() > max_message_bytes) fail("the server sent an endless message");
}

void Client::read_frame(const Frame& frame) {
  switch (frame.opcode) {
    case Opcode::close:
      return close_with_error(describe_close(frame.payload));
    case Opcode::ping:
      return send_pong(Opcode::pong, frame.payload);
    case Opcode::pong:
      return;
    default:
      return read_data(frame);
  }
}

void Client::read_data(const Frame& frame) {
  if (frame.opcode != Opcode::more) compressed_ = frame.compressed;
  std::string_view rest = frame.payload;
  if (frame.last && unread_.empty() && !compressed_) {
    protocol_.read(rest, *this);
    if (!rest.empty()) unread_ = rest;
    return;
  }
  unread_ += rest;
  if (frame.last && compressed_ && !inflate_message(unread_)) {
    return fail("the server sent a message that cannot be decompressed");
  }
  rest = unread_;
  if (frame.last) protocol_.read(rest, *this);
  unread_.erase(0, unread_.size() - rest.size());
  if (unread_.size() > max_message_bytes) fail("the server sent an endless message");
}

void Client::confirm() {
  if (!is_open() || handshake_.confirmations == 0) return;
  if (--handshake_.confirmations == 0) on_joined();
}

void Client::send_pong(Opcode opcode, std::string_view payload) {
  if (is_sse(handshake_.transport)) return;
  std::string frame;
  append_client_frame(frame, opcode, payload);
  send(frame);
  on_pinged();
}

void Client::fail(const std::string& reason) {
  if (is_open()) close_with_error(reason);
}

}  // namespace gyre::load
