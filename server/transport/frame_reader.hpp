#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

#include "server/http/socket.hpp"
#include "server/transport/frame_parser.hpp"
#include "server/transport/frame_scanner.hpp"

namespace gyre {

/// What a peer may send as one message.
struct MessageLimits {
  std::size_t bytes = 0;           ///< As sent, fragments summed.
  std::size_t inflated_bytes = 0;  ///< Zero: compression has not been agreed on.
};

/// The reading half of a WebSocket. Between messages it holds a few bytes to read into, and no
/// parser. The parser takes a compressed message for a binary one, and it is inflated here once it
/// is whole.
///
/// It never writes to the socket. What is to be answered goes to the listener, so that the socket
/// has one writer.
///
/// Threads: its loop's. Ownership: borrows the socket and the listener, whose calls must not
/// destroy it.
class FrameReader final : private FrameParser::User {
 public:
  FrameReader(Loop& loop, Socket& socket, FrameListener& listener, MessageLimits limits);
  ~FrameReader();

  void read_message();

  /// To be passed on from the socket.
  void on_read(std::size_t size);

 private:
  struct Inflation;

  void on_hungry() override;
  bool on_message(std::string_view payload, bool is_text) override;
  void on_pong() override { listener_.on_pong(); }
  void on_reply(std::string_view bytes) override { listener_.on_reply(bytes); }
  void on_input_end(std::string_view reason, Packet close_frame) override;

  bool on_compressed(std::string_view payload, bool is_text);

  Loop& loop_;
  Socket& socket_;
  FrameListener& listener_;
  const std::size_t max_bytes_;
  const std::unique_ptr<Inflation> inflation_;
  FrameScanner scanner_;
  std::unique_ptr<FrameParser> parser_;
  std::array<char, 96> first_bytes_;  // Enough for a pong or a subscribe, which then take one read.
};

}  // namespace gyre
