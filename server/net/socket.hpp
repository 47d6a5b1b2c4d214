#pragma once

#include <cstddef>
#include <memory>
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
    /// Completes read(). A size of zero means that the stream has ended or is broken.
    virtual void on_read(std::size_t size) = 0;
    /// Completes await_writable().
    virtual void on_writable() = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Socket() = default;

  void set_listener(Listener& listener) { listener_ = &listener; }

  /// Waits for some bytes and puts them in `buffer`, which it borrows until then. Only one read may
  /// be pending.
  virtual void read(std::span<char> buffer) = 0;

  /// If the loop is busy, makes the next read() wait in the Work::accept queue, as the first read
  /// does. This keeps a burst of new connections from being read ahead of established clients.
  virtual void queue_next_read() {}

  /// A non-blocking read: takes what has already arrived, and returns its size. Zero does not mean
  /// that the stream has ended; only read() reports that.
  virtual std::size_t read_now(std::span<char> /*buffer*/) { return 0; }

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
