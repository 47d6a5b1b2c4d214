#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "bench/load/tcp_connection.hpp"
#include "bench/load/wire.hpp"

namespace gyre::load {

/// Either end of an HTTP connection. It passes each whole request or response to a callback.
class HttpPeer final : public TcpConnection {
 public:
  using TcpConnection::TcpConnection;

  std::function<void(const HttpMessage& message)> on_message;
  /// Optional.
  std::function<void(const std::string& reason)> on_closed;

 private:
  void on_input(std::string_view& input) override {
    while (const std::optional<HttpMessage> message = take_http(input)) on_message(*message);
  }

  void on_lost(const std::string& reason) override {
    if (on_closed) on_closed(reason);
  }
};

}  // namespace gyre::load
