#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "writer/packet.hpp"

namespace gyre {

class Loop;
class EvictingQuota;

/// Beast's WebSocket stream with no socket under it: bytes go in, and validated messages come out.
///
/// It weighs more than all the rest of a connection, and remembers nothing from one message to the
/// next. So connections share a few, each borrowing one while a message is arriving.
///
/// Threads: its loop's. Ownership: borrows its user, whose calls must not destroy it.
class FrameParser {
 public:
  /// What it has found in the input. It goes no further until resume().
  struct Event {
    enum class Kind : std::uint8_t { text, binary, ping, end };

    Kind kind = Kind::end;
    std::string_view
        bytes;           ///< The message; the whole frame that answers the ping; the end's cause.
    Packet close_frame;  ///< At the end: the answer to the peer's close frame, or to its fault.
  };

  class User {
   public:
    /// It has dealt with all it was fed, and has room() again.
    virtual void on_hungry() = 0;
    virtual void on_event() = 0;
    virtual void on_pong() = 0;
    /// What it was charged for must go: end the connection.
    virtual void on_evicted() = 0;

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
  /// So many were put there.
  virtual void fed(std::size_t size) = 0;

  /// Charges `quota` for its memory, until the message has been dealt with or it is given back.
  virtual void charge(EvictingQuota& quota) = 0;

  /// Valid from on_event() until resume().
  virtual const Event& event() const = 0;
  /// Not after the end.
  virtual void resume() = 0;
};

}  // namespace gyre
