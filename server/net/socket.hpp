#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "writer/sink.hpp"

namespace gyre {

class Loop;

/// A connection's byte stream. Destroying it closes it, and no call comes after that.
///
/// Threads: its loop's. Calls to the listener come from the loop, never from inside a member, and
/// may destroy the socket.
class Socket : public Sink {
 public:
  class Listener {
   public:
    /// The outcome of read(). Zero: the stream has ended, or is broken.
    virtual void on_read(std::size_t size) = 0;
    /// The outcome of await_writable().
    virtual void on_writable() = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Socket() = default;

  void set_listener(Listener& listener) { listener_ = &listener; }

  /// Waits for some bytes and puts them in `buffer`, which it borrows until then. One at a time.
  virtual void read(std::span<char> buffer) = 0;

  /// Has the next read() wait its turn in Work::accept while the loop is busy, as the first does.
  /// So a crowd of newcomers is not read ahead of the established clients that are ready behind it.
  virtual void read_next_as_newcomer() {}

  /// In place of read(): takes what has already arrived, and returns how much that was. Zero says
  /// nothing about the stream's end, which only read() reports.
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

/// Takes over a connected, non-blocking TCP descriptor. Null, with the cause logged, if the loop
/// cannot watch it.
std::unique_ptr<Socket> make_tcp_socket(Loop& loop, int descriptor);

}  // namespace gyre
