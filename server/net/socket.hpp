#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "writer/sink.hpp"

namespace gyre {

class Loop;

/// The byte stream of an accepted connection. Destroying it closes the connection, and the listener
/// is not called after that.
///
/// Threads: its loop's. The listener is called from the loop, never from inside a member function,
/// and may destroy the socket.
class Socket : public Sink {
 public:
  class Listener {
   public:
    /// Completes await_readable().
    virtual void on_readable() = 0;
    /// Completes await_writable().
    virtual void on_writable() = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Socket() = default;

  void set_listener(Listener& listener) { listener_ = &listener; }

  /// Puts what has arrived in `buffer` without blocking, and returns its size, which may be zero.
  /// Returns nothing, at every call, once the stream has ended or is broken.
  virtual std::optional<std::size_t> read(std::span<char> buffer) = 0;

  /// Asks for one call of on_readable() when read() may have bytes or an end to report.
  virtual void await_readable() = 0;

  /// Tells the peer that nothing more will be written.
  virtual void finish_writing() = 0;

  /// Whether the peer has hung up, even if what it sent before is still unread.
  virtual bool peer_left() const = 0;

  /// The IP address of the other end, as text. Empty if the connection is gone.
  virtual std::string peer_address() const = 0;

  virtual bool is_encrypted() const { return false; }

 protected:
  Listener& listener() const { return *listener_; }

 private:
  Listener* listener_ = nullptr;
};

/// How many of the sockets that make_tcp_socket() has made are open. Any thread.
std::size_t accepted_socket_count();

/// Takes ownership of a connected, non-blocking TCP descriptor. If the loop cannot watch it, logs
/// the cause and returns null.
std::unique_ptr<Socket> make_tcp_socket(Loop& loop, int descriptor);

}  // namespace gyre
