#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/http_client/client.hpp"

namespace gyre {

/// A connection that the server dials, perhaps with TLS. A read and a write may run together; any
/// other operation runs alone. None completes before it returns.
///
/// Threads: the one that runs its context.
/// Ownership: an operation keeps the connection alive, and borrows its bytes until it completes.
class ClientConnection {
 public:
  /// The count of bytes moved, if the operation moves any.
  using Outcome = Expected<std::size_t, HttpClient::Error>;
  using Callback = Completion<const Outcome&>;

  virtual ~ClientConnection() = default;

  /// To the first of `addresses` that accepts.
  virtual void connect(const std::vector<std::string>& addresses, std::uint16_t port,
                       Callback done) = 0;
  /// To a Unix socket.
  virtual void connect_local(const std::string& path, Callback done) = 0;
  virtual void start_tls(const TlsContext& context, const std::string& host, Callback done) = 0;
  virtual void write(std::string_view bytes, Callback done) = 0;
  /// Reads at least one byte, or none at the stream's end.
  virtual void read(std::span<char> space, Callback done) = 0;
  /// Makes the operation in progress fail.
  virtual void close() = 0;

  /// Calls `on_lost` when the peer closes or sends anything, or else after `limit`. This does not
  /// keep the connection alive.
  virtual void rest(Duration limit, std::function<void()> on_lost) = 0;
  /// Ends the rest. False if the peer has closed or sent anything, even in this turn of the loop.
  [[nodiscard]] virtual bool wake() = 0;
};

std::shared_ptr<ClientConnection> make_client_connection(boost::asio::io_context& context);

}  // namespace gyre
