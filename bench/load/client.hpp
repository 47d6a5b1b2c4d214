#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "bench/load/protocol.hpp"
#include "bench/load/tcp_connection.hpp"

namespace gyre::load {

/// A client of any protocol. It sends its handshake and passes the server's messages to the
/// protocol. Over WebSocket it answers pings. Over SSE it can send nothing after the handshake.
///
/// Ownership: borrows the protocol.
class Client : public TcpConnection, ProtocolListener {
 public:
  Client(Poller& poller, const Endpoint& endpoint, const Protocol& protocol,
         ClientHandshake handshake);

  /// Connects. Ends in on_joined() or on_lost().
  void join();
  /// Whether the server has confirmed all of the handshake.
  bool has_joined() const { return upgraded_ && handshake_.confirmations == 0; }

 protected:
  const Protocol& protocol() const { return protocol_; }

  virtual void on_upgraded() {}
  virtual void on_joined() = 0;
  /// A ping has been answered, whether the protocol's or the WebSocket's.
  virtual void on_pinged() {}
  void on_input(std::string_view& input) override;

 private:
  void start_websocket(const HttpMessage& response);
  void start_event_stream(const HttpMessage& response);
  void read_events(std::string_view& input);
  void read_frame(const Frame& frame);
  void read_data(const Frame& frame);

  void confirm() override;
  void send_pong(Opcode opcode, std::string_view payload) override;
  void fail(const std::string& reason) override;

  const Protocol& protocol_;
  bool upgraded_ = false;    // The server has accepted the WebSocket or the SSE stream.
  bool chunked_ = false;     // The SSE stream comes in HTTP chunks.
  bool compressed_ = false;  // The WebSocket message that is arriving is compressed.
  std::string unread_;       // An unfinished message, and input that the protocol has not used.
  ClientHandshake handshake_;
};

}  // namespace gyre::load
