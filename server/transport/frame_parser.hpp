#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "writer/packet.hpp"

namespace gyre {

class Loop;

/// Hears what a WebSocket's peer says.
class FrameListener {
 public:
  /// Returns whether to read the next one. If not, read_message() does.
  virtual bool on_message(std::string_view message, bool is_text) = 0;
  virtual void on_pong() = 0;
  /// To be sent as it is: a whole pong frame.
  virtual void on_reply(std::string_view bytes) = 0;
  /// The last call. `close_frame` answers the peer's, or its fault; empty if it has just left.
  virtual void on_input_end(std::string_view reason, Packet close_frame) = 0;

 protected:
  ~FrameListener() = default;
};

/// Beast's WebSocket stream with no socket under it: bytes go in, and validated messages come out.
///
/// It weighs more than all the rest of a connection, and remembers nothing from one message to the
/// next. So connections share a few, each borrowing one while a message is arriving.
///
/// Threads: its loop's. Ownership: borrows its user, whose calls must not destroy it.
class FrameParser {
 public:
  class User : public FrameListener {
   public:
    /// It has dealt with all it was fed, and has room() again.
    virtual void on_hungry() = 0;

   protected:
    ~User() = default;
  };

  /// The least room() of a parser that has just been borrowed.
  static constexpr std::size_t kFirstRoom = 512;

  /// It is hungry for the start of a message.
  static std::unique_ptr<FrameParser> borrow(Loop& loop, User& user, std::size_t max_message_bytes);
  /// Only from on_hungry(), and only if it has been fed nothing but whole messages and whole
  /// control frames.
  static void give_back(std::unique_ptr<FrameParser> parser);

  virtual ~FrameParser() = default;

  /// Where the next bytes go.
  virtual std::span<char> room() const = 0;
  /// So many were put there. Zero: the stream has ended.
  virtual void fed(std::size_t size) = 0;

  virtual void read_message() = 0;
};

}  // namespace gyre
