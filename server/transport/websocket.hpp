#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "server/http/connections.hpp"
#include "server/runtime/flush_pass.hpp"
#include "server/transport/frame_reader.hpp"
#include "server/transport/handshake.hpp"

namespace gyre {

/// A WebSocket from its handshake to its last byte, whatever its messages mean. Beast reads, the
/// writer writes, and this sees to an end in which the peer gets to read the close frame.
///
/// Threads: its loop's. Ownership: borrows the writer's configuration and the framing.
class WebSocket : public Connection,
                  protected LoopWriter,
                  private Socket::Listener,
                  private FrameListener {
 public:
  WebSocket(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket,
            const WriterConfig& config, const Framing& framing, MessageLimits limits);

  /// Answers the handshake and starts reading.
  void open(const Handshake& handshake);

 protected:
  /// Returns whether to read the next one. If not, resume_reading() does.
  virtual bool receive(std::string_view message, bool is_text) = 0;
  /// The peer has closed, left, or broken the protocol. The socket's end is already arranged.
  virtual void on_peer_gone(std::string_view reason) = 0;
  /// The subclass hears first, and answers `slow` with finish().
  virtual void on_output_event(WriterEvent event) = 0;
  /// Comes before on_peer_gone() if either side closes with a status that reports an error.
  virtual void on_error_status(std::uint16_t /*status*/, std::string_view /*reason*/) {}
  void on_pong() override {}
  /// Hangs up, because the node holds too much input.
  void on_evicted() final;

  void resume_reading();
  bool has_hung_up() const { return destroy_pending() || socket_->peer_left(); }

  /// Writes the queue or drops it, then `close_frame`, and waits for the peer's. With no frame it
  /// just hangs up after the queue. Later calls do nothing.
  void finish(Writer::Pending pending, Packet close_frame);

  /// Hangs up, with no close frame, unless finish() comes within `delay`.
  void drop_after(Duration delay);

 private:
  void on_read(std::size_t size) final;
  void on_writable() final;

  bool on_message(std::string_view message, bool is_text) final;
  void on_reply(std::string_view bytes) final;
  void on_input_end(std::string_view reason, Packet close_frame) final;

  void on_writer_event(WriterEvent event) final;

  void on_timer();
  void linger_if_done();

  std::unique_ptr<Socket> socket_;
  FrameReader reader_;
  Timer timer_{Waker::to<&WebSocket::on_timer>(*this)};
  std::uint32_t pong_bytes_ = 0;  // Queued since the socket last had room.
  std::uint32_t held_read_ = 0;   // Bytes that have been read, and wait for those pongs to go.
  bool paused_ = false;
  bool doomed_ = false;     // The timer is the connection's deadline.
  bool hung_up_ = false;    // The timer waits for a slice in which to end the connection.
  bool finishing_ = false;  // The writer is closed.
  bool awaits_close_frame_ = false;
  bool input_ended_ = false;
  bool output_ended_ = false;
};

}  // namespace gyre
