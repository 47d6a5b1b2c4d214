#pragma once

#include <memory>
#include <string_view>

#include "server/http/connections.hpp"
#include "server/http/message.hpp"
#include "server/runtime/flush_pass.hpp"
#include "server/transport/stream_framing.hpp"

namespace gyre {

/// An HTTP response whose body lasts as long as the connection, independent of what its messages
/// mean. It notices a disconnect at once, and closes in such a way that the peer can read the last
/// message.
///
/// Threads: its loop's. Ownership: borrows the writer's configuration and framing.
class ResponseStream : public Connection, protected LoopWriter, private Socket::Listener {
 public:
  /// If the body is not `chunked`, closing the connection marks its end. `framing` must agree.
  ResponseStream(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket,
                 const WriterConfig& config, StreamFormat format, bool chunked,
                 const Framing& framing);

 protected:
  /// The peer has disconnected. This class closes the socket.
  virtual void on_peer_gone() = 0;
  /// Called before this class acts on the event. For `slow`, the subclass must call finish().
  virtual void on_output_event(WriterEvent event) = 0;

  /// Writes the status and fields of `head`, and the fields that every stream has.
  void begin(HttpResponse head);
  /// Instead of begin(), makes the stream a WebSocket on which only the server sends. The framing
  /// must be a WebSocketFraming.
  void begin_websocket(std::string_view handshake);

  /// Flushes or drops the queue, ends the body, and waits for the peer to close. Later calls do
  /// nothing.
  void finish(Writer::Pending pending);

  /// Sends an ordinary response instead of a stream. Use it instead of begin() and finish().
  void refuse(const HttpResponse& response);

 private:
  void on_readable() final;
  void on_writable() final { writer().on_writable(); }
  void on_writer_event(WriterEvent event) final;

  void write_head(std::string_view bytes);
  void after_read();
  void end_with(Writer::Pending pending, Packet last_bytes);

  std::unique_ptr<Socket> socket_;
  Timer deadline_{Waker::to<&ResponseStream::destroy_later>(*this)};
  Timer after_read_{Waker::to<&ResponseStream::after_read>(*this)};
  const StreamFormat format_;
  const bool chunked_;
  bool began_ = false;
  bool is_websocket_ = false;
  bool hung_up_ = false;
  bool finishing_ = false;  // The writer is closed.
};

}  // namespace gyre
