#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/net/net_error.hpp"
#include "server/net/tls_context.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"
#include "util/callback_guard.hpp"
#include "util/expected.hpp"

namespace boost::asio {
class io_context;
}

namespace gyre {

/// A connection that the server dials, with or without TLS. One read and one write may run at the
/// same time; any other operation must run alone. No operation completes before its call returns.
///
/// Threads: the one that runs its context.
/// Ownership: create it with std::make_shared. An operation keeps the connection alive, and borrows
/// the caller's bytes until it completes.
class OutboundConnection : public std::enable_shared_from_this<OutboundConnection> {
 public:
  /// The number of bytes read or written; zero for the other operations.
  using Result = Expected<std::size_t, NetError>;
  using Callback = Completion<const Result&>;

  explicit OutboundConnection(boost::asio::io_context& context);
  ~OutboundConnection();

  /// Connects to the first of `addresses` that accepts.
  void connect(const std::vector<std::string>& addresses, std::uint16_t port, Callback done);
  void connect_unix(const std::string& path, Callback done);
  void start_tls(const TlsContext& context, const std::string& host, Callback done);
  void write(std::string_view bytes, Callback done);
  /// Reads at least one byte, or none at the end of the stream.
  void read(std::span<char> buffer, Callback done);
  /// Makes any operation in progress fail.
  void close();

  /// Watches a connection that is not in use. Calls `on_unusable` when the peer closes or sends
  /// anything, or when `timeout` has passed. This does not keep the connection alive.
  void begin_idle(Duration timeout, std::function<void()> on_unusable);
  /// Returns false if the peer has closed or sent anything, even in this turn of the loop.
  [[nodiscard]] bool end_idle();

 private:
  struct Stream;

  auto make_handler(Callback done);
  void fail_later(const char* cause, Callback done);

  void watch_while_idle();
  void report_unusable();

  std::unique_ptr<Stream> stream_;
  std::function<void()> on_unusable_;
  // Set while idle. It stops a handler that was already due when the idle period ended.
  std::optional<CallbackGuard> idle_guard_;
};

}  // namespace gyre
