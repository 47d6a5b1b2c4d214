#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/http_client/request.hpp"

namespace gyre::cli {

/// The server's own outbound connection, with its TLS checks and error messages, behind calls that
/// block. Unlike Asio's blocking calls they have a timeout. They throw RetryableError.
///
/// Threads: one.
class BlockingConnection {
 public:
  /// Connects to `origin`. `timeout` limits each wait.
  BlockingConnection(const Origin& origin, Duration timeout);
  ~BlockingConnection();

  /// Never fails. A lost connection shows in a read, after whatever the peer still sent.
  void write(std::string bytes);

  /// Returns the next bytes, which are valid until the next read, and empty at the end of the
  /// stream. Returns nothing if the timeout has passed, and may then be called again.
  std::optional<std::string_view> read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gyre::cli
