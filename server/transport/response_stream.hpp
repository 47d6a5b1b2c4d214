#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "server/http/connections.hpp"
#include "server/http/message.hpp"
#include "server/runtime/flush_pass.hpp"
#include "server/transport/stream_framing.hpp"

namespace gyre {

/// An HTTP response whose body goes on for as long as the connection does, whatever its messages
/// mean. It notices a hang-up at once, and sees to an end in which the peer gets to read the last
/// message.
///
/// Threads: its loop's. Ownership: borrows the writer's configuration.
class ResponseStream : public Connection, protected LoopWriter, private Socket::Listener {
 public:
  /// A body that is not `chunked` is ended by hanging up.
  ResponseStream(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket,
                 const WriterConfig& config, StreamFormat format, bool chunked);

 protected:
  /// The socket's end is already arranged.
  virtual void on_peer_gone() = 0;
  /// The subclass hears first, and answers `slow` with finish().
  virtual void on_output_event(WriterEvent event) = 0;

  /// Writes the head: `head`'s own fields, and those that every stream has.
  void begin(HttpResponse head);

  /// Writes the queue or drops it, ends the body, and waits for the peer to hang up. Later calls
  /// do nothing.
  void finish(Writer::Pending pending);

  /// In place of begin() and finish(): answers with an ordinary response.
  void refuse(HttpResponse response);

 private:
  void on_read(std::size_t size) final;
  void on_writable() final { writer().on_writable(); }
  void on_writer_event(WriterEvent event) final;

  void after_read();
  void end_with(Writer::Pending pending, Packet last_bytes);

  std::array<char, 64> discarded_{};  // The peer has nothing to say: reading is for the hang-up.
  std::unique_ptr<Socket> socket_;
  Timer deadline_{Waker::to<&ResponseStream::destroy_later>(*this)};
  Timer after_read_{Waker::to<&ResponseStream::after_read>(*this)};
  const StreamFormat format_;
  const bool chunked_;
  bool began_ = false;
  bool hung_up_ = false;
  bool finishing_ = false;  // The writer is closed.
};

}  // namespace gyre
