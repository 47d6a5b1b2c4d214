#pragma once

#include <memory>
#include <string>

#include "server/session/keep_alive.hpp"
#include "server/session/session.hpp"
#include "server/transport/context.hpp"
#include "server/transport/deflating_framing.hpp"
#include "server/transport/frames.hpp"
#include "server/transport/websocket.hpp"

namespace gyre {

/// What the connections of one WebSocket endpoint share.
struct WebSocketEndpoint {
  const Framing& framing(Dialect dialect, bool compressed) const;
  MessageLimits limits(bool compressed) const;

  TransportContext node;
  const config::WebSocketOptions& options;
  WriterConfig writer;
  bool sends_close_frame = true;
  WebSocketFraming text{Opcode::text, separator_of(Dialect::json)};
  WebSocketFraming binary{Opcode::binary, separator_of(Dialect::protobuf)};
  // No two endpoints have a dialect in common, so all who compress one packet do it alike.
  DeflatingFraming::Options deflate{static_cast<int>(options.compression_level),
                                    static_cast<std::size_t>(options.compression_min_size)};
  DeflatingFraming compressed_text{Opcode::text, separator_of(Dialect::json), deflate};
  DeflatingFraming compressed_binary{Opcode::binary, separator_of(Dialect::protobuf), deflate};
};

/// A session on a WebSocket, two-way or one-way.
///
/// Threads: its loop's. Ownership: borrows the endpoint.
class WebSocketClient final : public WebSocket, private Transport {
 public:
  WebSocketClient(const WebSocketEndpoint& endpoint, Loop& loop, std::unique_ptr<Socket> socket,
                  TransportTraits traits, bool compressed, Greeting greeting);

  /// Pings by frames, and hangs up on a peer that does not answer them.
  void keep_alive_by_frames();

  /// One-way only: connects without waiting for a first message.
  void connect(proto::ConnectRequest request);

  void shut_down() override { session_.close(proto::disconnects::shutdown); }
  bool is_client() const override { return true; }

 private:
  bool receive(std::string_view message, bool is_text) override;
  void on_peer_gone(std::string_view reason) override;
  void on_error_status(std::uint16_t status, std::string_view reason) override;
  void on_output_event(WriterEvent event) override { session_.on_writer_event(event); }
  void on_pong() override;

  std::string_view name() const override {
    return session_.dialect() == Dialect::one_way ? "uni_websocket" : "websocket";
  }
  void close(const proto::Disconnect& why, Writer::Pending pending) override;
  void resume_input() override;
  bool is_tearing_down() const override { return session_.is_tearing_down(); }
  bool peer_left() const override { return has_hung_up(); }
  void on_connect_error(const proto::Error& error) override;
  std::string_view session_id() const override { return session_id_; }

  // Reading one message ahead finds a close at once. Otherwise it would cut short the commands
  // that came before it.
  bool wants_reading() const { return session_.accepts_input() || session_.awaits_backend(); }

  void charge_input(std::size_t bytes);
  void send_ping_frame();
  void on_silence();

  const WebSocketEndpoint& endpoint_;
  std::string session_id_;  // One-way only, from its connect on.
  std::unique_ptr<std::string> next_message_;
  std::size_t held_bytes_ = 0;  // Of the messages that the session is not done with.
  std::unique_ptr<EvictingQuota::Claim> input_claim_;
  std::unique_ptr<KeepAlive> frame_keep_alive_;
  Session session_;
};

}  // namespace gyre
