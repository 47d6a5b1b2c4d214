#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "server/cli/target.hpp"

namespace gyre::cli {

/// A WebSocket client whose calls block. They throw CliError, or RetryableError if a new
/// connection may succeed.
class BlockingWebSocket {
 public:
  struct Close {
    std::uint16_t status = 0;
    std::string reason;
  };

  /// Connects to `target`, whose timeout limits each wait.
  BlockingWebSocket(const Target& target, const std::string& subprotocol);
  ~BlockingWebSocket();

  /// Sends a binary message. A failure is reported by receive(), after the peer's last messages.
  void send(std::string_view message);

  /// Returns the next message, or the peer's close frame. A peer that is silent for the timeout is
  /// pinged, and given up after a second timeout. No new wait begins after `deadline`.
  std::variant<std::string, Close> receive(TimePoint deadline);

  /// Sends a close frame, and does not wait for the reply.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gyre::cli
