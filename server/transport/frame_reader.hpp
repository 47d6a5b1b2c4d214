#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "server/net/socket.hpp"
#include "server/runtime/timer_wheel.hpp"
#include "server/runtime/work_queue.hpp"
#include "server/transport/frame_parser.hpp"
#include "server/transport/frame_scanner.hpp"

namespace gyre {

/// Hears what a WebSocket's peer says.
class FrameListener {
 public:
  /// Returns whether to read the next one. If not, read_message() does.
  virtual bool on_message(std::string_view message, bool is_text) = 0;
  virtual void on_pong() = 0;
  /// To be sent as it is: a whole pong frame.
  virtual void on_reply(std::string_view bytes) = 0;
  /// The last call. `close_frame` answers the peer's, or its fault.
  virtual void on_input_end(std::string_view reason, Packet close_frame) = 0;
  /// Others need the memory of its unfinished message. The connection must end.
  virtual void on_evicted() = 0;

 protected:
  ~FrameListener() = default;
};

/// What a peer may send as one message.
struct MessageLimits {
  std::size_t bytes = 0;           ///< As sent, fragments summed.
  std::size_t inflated_bytes = 0;  ///< Zero: compression has not been agreed on.
};

/// The reading half of a WebSocket. Between messages it holds a few bytes to read into, and no
/// parser. The parser takes a compressed message for a binary one, and it is inflated here once it
/// is whole.
///
/// Each time the socket has been empty, the peer gets an allowance of bytes, which are passed on at
/// once. Anything beyond it waits in a queue if the loop is behind, so that those who send much
/// wait only for each other. A compressed message, a ping and a close are always beyond it: the
/// first may inflate a thousandfold, and the answer to the others takes a system call.
///
/// It never writes to the socket. What is to be answered goes to the listener, so that the socket
/// has one writer.
///
/// Threads: its loop's. Ownership: borrows the socket, the quota, and the listener, whose calls
/// must not destroy it.
class FrameReader final : private FrameParser::User {
 public:
  /// The allowance. A longer message has had its turn in Work::input when it is passed on.
  static constexpr std::uint16_t kPromptBytes = 6144;

  FrameReader(Loop& loop, Socket& socket, FrameListener& listener, MessageLimits limits,
              EvictingQuota& unfinished_input);

  void read_message();

  /// To be passed on from the socket, except for the end of the stream.
  void on_read(std::size_t size);

 private:
  enum class State : std::uint8_t { wants_input, busy, has_input, has_event };

  void on_hungry() override;
  void on_event() override;
  void on_pong() override;
  void on_evicted() override { listener_.on_evicted(); }

  std::span<char> room();
  void read_socket();
  void take_input(std::size_t size);
  void feed();
  void await_input();
  bool is_prompt() const;
  void spend(std::size_t bytes);
  void pace_event();
  void pace_step(Work kind);
  void step();
  void deliver(std::string_view message, bool is_text);
  void deliver_compressed(std::string_view payload);

  Loop& loop_;
  Socket& socket_;
  FrameListener& listener_;
  EvictingQuota& unfinished_input_;
  const MessageLimits limits_;
  Timer step_{Waker::to<&FrameReader::step>(*this)};
  std::size_t input_size_ = 0;  // Read, and not yet fed to the parser.
  std::uint16_t allowance_ = kPromptBytes;
  State state_ = State::wants_input;
  FrameScanner::Kind message_kind_ = FrameScanner::Kind::plain;
  bool is_paused_ = false;
  bool is_feeding_ = false;  // Then feed() decides what comes next, not the parser's calls.
  bool was_socket_empty_ = true;
  FrameScanner scanner_;
  std::unique_ptr<FrameParser> parser_;
  std::array<char, 96> first_bytes_;  // Enough for a pong or a subscribe, which then take one read.
};

}  // namespace gyre
