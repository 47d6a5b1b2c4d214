#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "server/net/socket.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Accepts TCP connections on the first loop, and distributes them over all loops, round-robin.
///
/// Threads: the first loop's. Ownership: destroy it only after the loops have stopped.
class TcpListener {
 public:
  /// Called on the loop that will own the socket.
  using OnAccept = std::function<void(Loop&, std::unique_ptr<Socket>)>;

  /// An empty address means every interface, including IPv6; port 0 means any free port. Throws an
  /// exception with a message for the operator if it cannot listen.
  TcpListener(LoopGroup& loops, const std::string& address, std::uint16_t port, OnAccept on_accept);
  ~TcpListener();

  std::string address() const;
  std::uint16_t port() const;

  /// While the process has this many accepted sockets, new connections wait in the kernel's
  /// backlog. Any thread.
  void limit_sockets(std::size_t count);

  /// Until this is called, new connections wait in the backlog.
  void start();
  /// Accepted sockets that have not reached `on_accept` yet are dropped.
  void close();

 private:
  class Acceptor;

  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace gyre
