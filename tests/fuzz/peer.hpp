#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "proto/codec.hpp"
#include "server/net/socket.hpp"
#include "tests/fuzz/stepped_loop.hpp"

namespace gyre::fuzz {

/// The client's end of an in-memory connection. After each call the server runs until it is idle.
///
/// Ownership: borrows the loop, and outlives its socket.
class Peer {
 public:
  // A frame's first byte.
  static constexpr char kText = '\x81';
  static constexpr char kBinary = '\x82';

  explicit Peer(SteppedLoop& stepper) : stepper_{stepper} {}

  /// Creates the server's end. Call it once.
  std::unique_ptr<Socket> socket();
  bool is_open() const { return end_ != nullptr; }

  void send(std::string_view bytes);
  /// Asks for a WebSocket at /connection/`endpoint`, as the user "u".
  void upgrade(std::string_view endpoint);
  /// Sends at most the first 64 KiB of `payload`.
  void send_frame(char first_byte, std::string_view payload);
  void send_command(proto::Format format, const proto::Command& command);

  /// Stops reading, or starts again.
  void toggle_stall();
  void hang_up();

  /// Throws if the server has written anything malformed.
  void check_received() const;

 private:
  class End;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.

  void run_server();

  SteppedLoop& stepper_;
  End* end_ = nullptr;
  std::string unread_;
  std::string received_;
  bool stalled_ = false;
  bool refused_bytes_ = false;
  bool left_ = false;
};

}  // namespace gyre::fuzz
