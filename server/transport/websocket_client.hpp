#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "server/session/session.hpp"
#include "server/transport/context.hpp"
#include "server/transport/deflating_framing.hpp"
#include "server/transport/frames.hpp"
#include "server/transport/websocket.hpp"

namespace gyre {

/// A packet is encoded for one dialect, and caches only one compressed frame. So the compression
/// options belong to the dialect, not to the endpoint, and all endpoints use the same table.
using FramingByDialect =
    std::array<DeflatingFraming, static_cast<std::size_t>(Dialect::one_way) + 1>;

/// The settings that all connections of one WebSocket endpoint share.
struct WebSocketEndpoint {
  const Framing& framing(Dialect dialect, bool compressed) const;
  MessageLimits limits(bool compressed) const;

  TransportContext node;
  const config::WebSocketOptions& options;
  FramingByDialect framings;
  WriterConfig writer;
  bool sends_close_frame = true;
};

/// A session on a WebSocket, two-way or one-way.
///
/// Threads: its loop's. Ownership: borrows the endpoint.
class WebSocketClient final : public WebSocket, private Transport {
 public:
  WebSocketClient(const WebSocketEndpoint& endpoint, Loop& loop, std::unique_ptr<Socket> socket,
                  TransportTraits traits, bool compressed, RequestIdentity identity);
  ~WebSocketClient() override;

  /// Sends ping frames, and closes the connection if the peer does not answer them.
  void start_frame_pings();

  /// One-way only: connects without waiting for a first message.
  void connect(proto::ConnectRequest request);

  void shut_down() override { session_.client().close(proto::disconnects::shutdown); }
  bool is_client() const override { return true; }

 private:
  class FramePings;

  // The messages that the session has not finished.
  struct HeldInput {
    explicit HeldInput(Waker on_evicted) : claim{on_evicted} {}

    std::size_t bytes = 0;
    EvictingQuota::Claim claim;
    std::optional<std::string> next_message;  // It has not been given to the session yet.
  };

  MessageLimits limits() const override { return endpoint_.limits(is_compressed_); }
  bool receive(std::string_view message, bool is_text) override;
  void on_peer_gone(std::string_view reason) override;
  void on_error_status(std::uint16_t status, std::string_view reason) override;
  void on_output_event(WriterEvent event) override { session_.on_writer_event(event); }
  void on_pong() override;

  std::string_view name() const override {
    return session_.client().dialect() == Dialect::one_way ? "uni_websocket" : "websocket";
  }
  void close(const proto::Disconnect& why, Writer::Pending pending) override;
  void resume_input() override;
  bool is_tearing_down() const override { return session_.client().is_tearing_down(); }
  bool peer_left() const override { return has_hung_up(); }
  void on_connect_error(const proto::Error& error) override;
  std::string_view session_id() const override {
    return session_id_ ? *session_id_ : std::string_view{};
  }

  // While the session waits for the backend, one more message is read, so that a close is noticed
  // at once. In other pauses that would cancel the commands that came before the close.
  bool wants_reading() const {
    return session_.accepts_input() || session_.client().awaits_backend();
  }

  void charge_input(std::size_t bytes);

  const bool is_compressed_;
  const WebSocketEndpoint& endpoint_;
  std::unique_ptr<const std::string> session_id_;  // Set when a one-way connection connects.
  std::unique_ptr<HeldInput> held_;                // Null while the session accepts input.
  std::unique_ptr<FramePings> frame_pings_;
  Session session_;
};

}  // namespace gyre
