#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gyre {

/// Follows a client's frames on their way to a parser, to tell where a message ends. The parser
/// knows nothing of compression: if that was agreed on, each compressed message is made to look
/// like a plain binary one, and this remembers what it was.
///
/// It judges nothing. A fault, such as the compression bit on a control frame or a continuation,
/// passes unchanged for the parser to find.
///
/// Threads: one.
class FrameScanner {
 public:
  enum class Kind : std::uint8_t { plain, compressed_text, compressed_binary };

  explicit FrameScanner(bool compression) : compression_{compression} {}

  /// Takes the stream's next bytes, cut anywhere, and changes them in place.
  void scan(std::span<char> bytes);

  /// Whether every frame and every message that has begun has also ended.
  bool between_messages() const;

  /// How much the frame that has begun says is still to come.
  std::uint64_t payload_left() const { return payload_left_; }

  /// To be called once for each whole message that the parser finds.
  Kind take_message();

 private:
  void take_header_byte(char& byte);
  void take_first_byte(char& byte);

  std::vector<Kind> messages_;  // Begun and not taken: no more than fit in the parser's buffer.
  std::uint64_t payload_left_ = 0;
  std::uint8_t length_bytes_left_ = 0;
  std::uint8_t mask_bytes_left_ = 0;
  bool after_first_byte_ = false;
  bool more_fragments_ = false;
  const bool compression_;
};

}  // namespace gyre
