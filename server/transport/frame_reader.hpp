#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "server/net/socket.hpp"
#include "server/runtime/timer_wheel.hpp"
#include "server/runtime/work_queue.hpp"
#include "server/transport/frame_parser.hpp"
#include "server/transport/frame_scanner.hpp"

namespace gyre {

/// Receives what a FrameReader reads.
class FrameListener {
 public:
  /// Returns whether to go on reading. If not, reading pauses until read_message() is called.
  virtual bool on_message(std::string_view message, bool is_text) = 0;
  virtual void on_pong() = 0;
  /// The listener must send these bytes unchanged. They are the pong frame that answers a ping.
  virtual void send_now(std::string_view bytes) = 0;
  /// The last callback. `close_frame` is the reply to the peer's close frame or protocol error.
  virtual void on_input_end(std::string_view reason, Packet close_frame) = 0;
  /// The memory of an unfinished message was evicted, so the connection must end.
  virtual void on_evicted() = 0;
  /// The stream has ended or is broken. This is the last callback too.
  virtual void on_hang_up() = 0;
  /// All input has been handled, and the socket has been asked for more. A new reader would do the
  /// same as this one from here on, so the listener may destroy it.
  virtual void on_idle() = 0;

 protected:
  ~FrameListener() = default;
};

/// Limits on the size of one incoming message.
struct MessageLimits {
  std::size_t bytes = 0;           ///< On the wire, for all fragments together.
  std::size_t inflated_bytes = 0;  ///< After decompression. Zero if compression is off.
};

/// The reading half of a WebSocket. It holds a parser only while it receives a message. The parser
/// sees a compressed message as a binary one; this class inflates it once it is complete.
///
/// Light input is handled inline, in the read handler. Heavy input waits in a work queue if the
/// loop is busy, so that heavy senders delay only each other. An inline budget tells the two apart:
/// - It is refilled when a message starts and the previous read had emptied the socket.
/// - Each byte read costs one, and each message or pong costs 1024 more.
/// - A compressed message, a ping or a close costs all of it: the first may inflate a thousandfold,
///   and the reply to the others takes a system call.
/// - Input is handled inline only while the budget covers the rest of the current frame.
///
/// It never writes to the socket. Replies go to the listener, so that the socket has one writer.
///
/// Threads: its loop's. Ownership: borrows the socket, the quota, and the listener, which may
/// destroy it only in on_idle().
class FrameReader final : private FrameParser::Listener {
 public:
  /// The full budget. A longer message has waited in Work::input before it is delivered.
  static constexpr std::uint16_t kInlineBudgetBytes = 6144;

  FrameReader(Loop& loop, Socket& socket, FrameListener& listener, MessageLimits limits,
              EvictingQuota& unfinished_input);

  /// Call when the socket is readable. The first input of a connection is not even read until it
  /// has had its turn in Work::accept, so that a burst of new clients does not delay the others.
  void on_readable(bool is_first = false);

  /// Resumes after a pause.
  void read_message();

 private:
  enum class State : std::uint8_t { needs_input, idle, readable, busy, has_input, has_event };

  void on_need_input() override;
  void on_event() override;
  void on_pong() override;
  void on_evicted() override { listener_.on_evicted(); }

  std::span<char> input_buffer();
  void await_socket();
  void read_socket();
  Work budget_for_frame(char first_byte);
  void take_input(std::size_t size);
  void parse_input();
  void await_input();
  bool fits_inline_budget() const;
  void spend_budget(std::size_t bytes);
  void schedule_event();
  void schedule_step(Work kind);
  void step();
  void deliver(std::string_view message, bool is_text);
  void deliver_compressed(std::string_view payload);

  Loop& loop_;
  Socket& socket_;
  FrameListener& listener_;
  EvictingQuota& unfinished_input_;
  const MessageLimits limits_;
  Timer step_{Waker::to<&FrameReader::step>(*this)};
  std::size_t input_size_ = 0;  // Bytes that were read but not yet given to the parser.
  std::uint16_t inline_budget_ = kInlineBudgetBytes;
  State state_ = State::needs_input;
  FrameScanner::Kind message_kind_ = FrameScanner::Kind::plain;
  bool is_paused_ = false;
  // While this is set, parse_input() decides the next step, not the parser's callbacks.
  bool is_parsing_ = false;
  bool was_socket_empty_ = true;
  FrameScanner scanner_;
  std::unique_ptr<FrameParser> parser_;
  std::array<char, FrameParser::kMinFirstBufferBytes> first_bytes_;
};

}  // namespace gyre
