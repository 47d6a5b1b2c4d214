#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "server/net/socket.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Accepts TCP connections on the first loop, and deals them out to all the loops in turn.
///
/// Threads: the first loop's. Ownership: outlives the loops' running.
class TcpListener {
 public:
  /// Called on the loop that is to keep the socket.
  using OnAccept = std::function<void(Loop&, std::unique_ptr<Socket>)>;

  /// An empty address is every interface, IPv6 too; port 0 is any free one. Throws, with a line
  /// for the operator, if it cannot listen.
  TcpListener(LoopGroup& loops, const std::string& address, std::uint16_t port, OnAccept on_accept);
  ~TcpListener();

  std::string address() const;
  std::uint16_t port() const;

  /// While the process has so many accepted sockets, newcomers wait in the backlog. Any thread.
  void limit_sockets(std::size_t count);

  /// Until then, clients wait in the backlog.
  void start();
  /// Sockets that have not reached `on_accept` yet never will.
  void close();

 private:
  class Acceptor;

  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace gyre
