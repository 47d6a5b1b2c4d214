#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/net/evicting_quota.hpp"
#include "util/callback_guard.hpp"
#include "writer/packet.hpp"

namespace boost::asio {
class io_context;
}

namespace gyre {

class Loop;

/// Beast's WebSocket stream with no socket under it: bytes go in, and validated messages come out.
///
/// A parser takes more memory than all the rest of a connection, and keeps no state between
/// messages. So each loop has a pool of them, and a connection holds one only while it receives a
/// message. The ParserPool tests check that no state leaks from one connection to the next.
///
/// Threads: its loop's. Ownership: borrows its listener, whose callbacks must not destroy it.
class FrameParser {
 public:
  /// Something that the parser has found. It parses no further until resume() is called.
  struct Event {
    enum class Kind : std::uint8_t { text, binary, ping, end };

    Kind kind = Kind::end;
    std::string_view bytes;  ///< The message, the pong frame to send, or the reason for the end.
    Packet close_frame;      ///< For `end`: the reply to the peer's close frame or protocol error.
  };

  class Listener {
   public:
    /// All input has been consumed, and input_buffer() is ready for more.
    virtual void on_need_input() = 0;
    virtual void on_event() = 0;
    virtual void on_pong() = 0;
    /// The quota has taken back the parser's memory, so the connection must end.
    virtual void on_evicted() = 0;

   protected:
    ~Listener() = default;
  };

  /// The minimum size of input_buffer() right after acquire().
  static constexpr std::size_t kMinFirstBufferBytes = 512;

  /// Takes a parser from the loop's pool, or creates one. It expects the start of a message.
  static std::unique_ptr<FrameParser> acquire(Loop& loop, Listener& listener,
                                              std::size_t max_message_bytes);
  /// Returns a parser to the pool. Call it only from on_need_input(), and only if the parser has
  /// been given nothing but complete messages and complete control frames.
  static void release(std::unique_ptr<FrameParser> parser);

  explicit FrameParser(boost::asio::io_context& context);
  ~FrameParser();

  /// Put the next bytes in this buffer, and then pass their number to commit().
  std::span<char> input_buffer() const;
  void commit(std::size_t size);

  /// Charges its memory to `quota`, until the message has been handled or the parser is released.
  void charge(EvictingQuota& quota);

  /// Valid from on_event() until resume().
  const Event& event() const { return event_; }
  /// Must not be called after an `end` event.
  void resume();

 private:
  struct Stream;

  void attach(Listener* listener, std::size_t max_message_bytes);
  Listener& listener();
  std::span<char> message_buffer();
  void read_message();
  void on_message_part(std::size_t size);
  void on_evicted() { listener().on_evicted(); }
  void fail(std::uint16_t status, std::string_view reason);
  void end(std::string_view reason, Packet close_frame);
  void report(Event event);

  std::unique_ptr<Stream> stream_;
  std::array<char, 1024> short_message_;
  std::vector<char> long_message_;  // Replaces `short_message_` when that is too small.
  std::size_t message_size_ = 0;
  Event event_;
  std::string event_text_;  // Holds the bytes of an event that is not a message.
  EvictingQuota::Claim claim_{Waker::to<&FrameParser::on_evicted>(*this)};
  CallbackGuard callback_guard_;
};

}  // namespace gyre
