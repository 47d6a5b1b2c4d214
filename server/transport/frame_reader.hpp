#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "server/http/socket.hpp"

namespace gyre {

/// What the two sides of a WebSocket have agreed on. Empty values are left out of the reply.
struct Handshake {
  std::string_view key;  ///< The request's Sec-WebSocket-Key.
  std::string_view subprotocol;
  std::string_view extensions;
};

/// What a peer may send as one message.
struct MessageLimits {
  std::size_t bytes = 0;           ///< As sent, fragments summed.
  std::size_t inflated_bytes = 0;  ///< Zero: compression has not been agreed on.
};

/// The half of a WebSocket that is Beast's: the handshake's reply, and reading and validating
/// frames. It never writes to the socket. What Beast would write goes to the listener, so that the
/// socket has one writer. Beast takes a compressed message for a binary one, and it is inflated
/// here once it is whole.
///
/// Threads: its loop's. Ownership: borrows the socket and the listener, whose calls must not
/// destroy it.
class FrameReader {
 public:
  class Listener {
   public:
    /// Returns whether to read the next one. If not, read_message() does.
    virtual bool on_message(std::string_view message, bool is_text) = 0;
    virtual void on_pong() = 0;
    /// To be sent as it is: the handshake's reply, or a whole pong frame.
    virtual void on_reply(std::string_view bytes) = 0;
    /// The last call. `close_frame` answers the peer's, or its fault; empty if it has just left.
    virtual void on_input_end(std::string_view reason, Packet close_frame) = 0;

   protected:
    ~Listener() = default;
  };

  FrameReader(Loop& loop, Socket& socket, Listener& listener, MessageLimits limits);
  ~FrameReader();

  /// The request has been checked.
  void accept(const Handshake& handshake);

  void read_message();

  /// To be passed on from the socket.
  void on_read(std::size_t size);

 private:
  class Stream;

  std::unique_ptr<Stream> stream_;
};

}  // namespace gyre
