#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gyre {

/// Tracks the frame boundaries in a client's bytes before the parser sees them. The parser does not
/// support compression, so the scanner also rewrites the first byte of each compressed message to
/// that of a plain binary one, and records the real kind.
///
/// It validates nothing. An error, such as the compression bit on a control or continuation frame,
/// passes through unchanged for the parser to find.
///
/// Threads: one.
class FrameScanner {
 public:
  enum class Kind : std::uint8_t { plain, compressed_text, compressed_binary };

  explicit FrameScanner(bool compression) : compression_{compression} {}

  /// Takes the stream's next bytes, which may be split anywhere, and modifies them in place.
  void scan(std::span<char> bytes);

  /// Whether every frame and every message that has begun has also ended.
  bool between_messages() const;

  /// How many payload bytes of the current frame have not arrived yet.
  std::uint64_t payload_left() const { return payload_left_; }

  /// Call once for each complete message that the parser reports.
  Kind take_message();

 private:
  void take_header_byte(char& byte);
  void take_first_byte(char& byte);

  // Messages that have begun but were not taken yet. The parser's buffer bounds their number.
  std::vector<Kind> messages_;
  std::uint64_t payload_left_ = 0;
  std::uint8_t length_bytes_left_ = 0;
  std::uint8_t mask_bytes_left_ = 0;
  bool after_first_byte_ = false;
  bool more_fragments_ = false;
  const bool compression_;
};

}  // namespace gyre
