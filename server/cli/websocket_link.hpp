#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "server/cli/blocking_io.hpp"
#include "server/cli/target.hpp"

namespace gyre::cli {

/// The client's end of a WebSocket without extensions. Beast has one, which takes half a minute to
/// compile. Each member throws CliError, or RetryableError if trying again may help.
class WebSocketLink {
 public:
  struct Close {
    std::uint16_t status = 0;
    std::string reason;
  };

  static constexpr std::size_t kMaxMessageSize = std::size_t{256} << 20;

  /// Borrows `target`, whose timeout bounds each wait.
  WebSocketLink(const Target& target, const std::string& subprotocol);

  /// A binary message. A failure is left for receive() to find, after what the peer said last.
  void send(std::string_view message);

  /// The next message, or how the peer closed. A peer that is silent for the timeout is pinged, and
  /// given up after as long again. Nothing is returned if it answers the ping.
  std::optional<std::variant<std::string, Close>> receive();

  /// Says goodbye, and does not wait for the answer.
  void close();

 private:
  enum class Kind : std::uint8_t { more = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

  struct Frame {
    Kind kind;
    bool last;
    std::string_view payload;  // Until more is read.
  };

  void shake_hands(const std::string& subprotocol);
  void send_frame(Kind kind, std::string_view payload);
  Frame read_frame();
  std::string_view take(std::size_t size);
  bool fill();

  const Target& target_;
  std::optional<ByteStream> stream_;
  std::string input_;
  std::size_t taken_ = 0;  // Of input_.
  std::string message_;    // The fragments so far.
};

}  // namespace gyre::cli
