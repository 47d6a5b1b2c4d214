#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "server/http/connections.hpp"
#include "server/runtime/flush_pass.hpp"
#include "server/runtime/lazy_timer.hpp"
#include "server/transport/frame_reader.hpp"

namespace gyre {

/// A WebSocket connection, from the handshake to the close, independent of what its messages mean.
/// A FrameReader reads and the writer writes. This class closes the connection in such a way that
/// the peer can read the close frame.
///
/// Threads: its loop's. Ownership: borrows the writer's configuration and the framing.
class WebSocket : public Connection,
                  protected LoopWriter,
                  private Socket::Listener,
                  private FrameListener {
 public:
  WebSocket(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket,
            const WriterConfig& config, const Framing& framing);

  /// Sends the result of handshake_response() and starts reading.
  void open(std::string_view response);

 protected:
  virtual MessageLimits limits() const = 0;
  /// Returns whether to go on reading. If not, reading pauses until resume_reading() is called.
  virtual bool receive(std::string_view message, bool is_text) = 0;
  /// The peer has closed, disconnected or broken the protocol. This class closes the socket.
  virtual void on_peer_gone(std::string_view reason) = 0;
  /// Called before this class acts on the event. For `slow`, the subclass must call finish().
  virtual void on_output_event(WriterEvent event) = 0;
  /// Called before on_peer_gone() if either side closes with an error status.
  virtual void on_error_status(std::uint16_t /*status*/, std::string_view /*reason*/) {}
  void on_pong() override {}
  /// Closes the socket, because the node holds too much input.
  void on_evicted() final;

  void resume_reading();
  bool has_hung_up() const { return destroy_pending() || socket_->peer_left(); }

  /// Flushes or drops the queue, sends `close_frame`, and waits for the peer's close frame. If
  /// `close_frame` is empty, it closes the socket after the queue. Later calls do nothing.
  void finish(Writer::Pending pending, Packet close_frame);

  /// Closes the socket without a close frame, unless finish() is called within `delay`.
  void close_after(Duration delay);

 private:
  void on_readable() final;
  void on_writable() final;

  bool on_message(std::string_view message, bool is_text) final;
  void send_now(std::string_view bytes) final;
  void on_input_end(std::string_view reason, Packet close_frame) final;
  void on_hang_up() final;
  void on_idle() final { reader_.reset(); }

  void on_writer_event(WriterEvent event) final;

  Timer& timer() { return timer_.get<&WebSocket::on_timer>(*this); }
  void on_timer();
  void linger_if_done();

  std::unique_ptr<Socket> socket_;
  std::unique_ptr<FrameReader> reader_;  // Null while no input is being handled.
  LazyTimer timer_;
  std::uint32_t pong_bytes_ = 0;  // Pongs queued since the socket last had room.
  bool holds_input_ = false;      // The socket is not read until those pongs have been sent.
  bool is_new_ = true;            // Nothing has been read yet.
  bool paused_ = false;
  bool has_deadline_ = false;  // `timer_` is the deadline for closing the socket.
  bool hung_up_ = false;       // The peer has closed, and `timer_` is queued in Work::close.
  bool finishing_ = false;     // The writer is closed.
  bool awaits_close_frame_ = false;
  bool input_ended_ = false;
  bool output_ended_ = false;
};

}  // namespace gyre
