#include "bench/load/client.hpp"

#include <cstdint>
#include <utility>

namespace gyre::load {
namespace {

std::string describe_close(std::string_view payload) {
  std::string text = "the server closed the WebSocket";
  if (payload.size() < 2) return text;
  const int code =
      static_cast<std::uint8_t>(payload[0]) << 8 | static_cast<std::uint8_t>(payload[1]);
  text += ": " + quote(payload.substr(2)) + " (" + std::to_string(code) + ")";
  // The codes for a wrong token and for none.
  if (code == 3500 || code == 3501) text += "; check --token-secret";
  return text;
}

}  // namespace

Client::Client(Poller& poller, const Endpoint& endpoint, const Dialect& dialect, Greeting greeting)
    : Link{poller, endpoint}, dialect_{dialect}, greeting_{std::move(greeting)} {}

void Client::join() {
  std::string request = "GET " + greeting_.path + " HTTP/1.1\r\nHost: " + address().authority() +
                        "\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                        "Sec-WebSocket-Key: Z3lyZS1iZW5jaC1ub25jZQ==\r\n"
                        "Sec-WebSocket-Version: 13\r\n";
  if (!greeting_.subprotocol.empty()) {
    request += "Sec-WebSocket-Protocol: " + greeting_.subprotocol + "\r\n";
  }
  open();
  send(request + "\r\n");
}

void Client::on_input(std::string_view& input) {
  if (!upgraded_) {
    const std::optional<HttpMessage> response = take_http(input);
    if (!response) return;
    upgrade(*response);
  }
  while (is_open()) {
    const std::optional<Frame> frame = take_frame(input);
    if (!frame) return;
    read_frame(*frame);
  }
}

void Client::upgrade(const HttpMessage& response) {
  if (response.status() != 101) {
    return lose("the WebSocket upgrade at " + address().path + " was answered with " +
                quote(response.first_line()));
  }
  upgraded_ = true;
  send(std::exchange(greeting_.frames, {}));
  on_upgraded();
  if (has_joined()) on_joined();
}

void Client::read_frame(const Frame& frame) {
  switch (frame.opcode) {
    case Opcode::close:
      return lose(describe_close(frame.payload));
    case Opcode::ping:
      return answer(Opcode::pong, frame.payload);
    case Opcode::pong:
      return;
    default:
      return read_data(frame);
  }
}

void Client::read_data(const Frame& frame) {
  std::string_view rest = frame.payload;
  if (frame.last && unread_.empty()) {
    dialect_.read(rest, *this);
    if (!rest.empty()) unread_ = rest;
    return;
  }
  rest = unread_.append(rest);
  if (frame.last) dialect_.read(rest, *this);
  unread_.erase(0, unread_.size() - rest.size());
  if (unread_.size() > max_message_bytes) dismiss("the server sent an endless message");
}

void Client::confirm() {
  if (!is_open() || greeting_.confirmations == 0) return;
  if (--greeting_.confirmations == 0) on_joined();
}

void Client::answer(Opcode opcode, std::string_view payload) {
  std::string frame;
  append_client_frame(frame, opcode, payload);
  send(frame);
}

void Client::dismiss(const std::string& reason) {
  if (is_open()) lose(reason);
}

}  // namespace gyre::load
