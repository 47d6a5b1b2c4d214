#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "writer/sink.hpp"

// WebSocket frames as a server writes them: unfragmented and unmasked.

namespace gyre {

enum class Opcode : std::uint8_t { text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

// Close statuses (RFC 6455, 7.4).
inline constexpr std::uint16_t kProtocolError = 1002;
inline constexpr std::uint16_t kBadPayload = 1007;
inline constexpr std::uint16_t kTooBig = 1009;
inline constexpr std::uint16_t kInternalError = 1011;
inline constexpr std::uint16_t kLastCloseStatus = 4999;

// Close reasons. The log adds the endpoint's limit to those about size.
inline constexpr std::string_view kNotUtf8 = "text is not UTF-8";
inline constexpr std::string_view kTooLong = "the message is too long";
inline constexpr std::string_view kTooLongInflated = "message too big after decompression";

// Bits of a frame's first byte.
inline constexpr unsigned kFinalFragment = 0x80;
inline constexpr unsigned kCompressedBit = 0x40;
inline constexpr unsigned kOpcodeBits = 0x0F;

/// The longest payload whose length fits in the second byte, and the limit for a control frame.
inline constexpr std::size_t kMaxShortPayload = 125;

inline Opcode opcode_of(std::string_view frame) {
  return static_cast<Opcode>(static_cast<unsigned char>(frame.front()) & kOpcodeBits);
}

/// Only for a frame that this server has built.
std::string_view payload_of(std::string_view frame);

void append_frame_header(std::string& out, Opcode opcode, std::size_t payload_size,
                         unsigned reserved_bits = 0);

/// A complete frame, as a verbatim packet.
Packet whole_frame(Opcode opcode, std::string_view payload);

/// A verbatim packet, which is empty if a close frame may not carry this status. The reason is
/// truncated to valid UTF-8 that fits in the frame.
Packet close_frame(std::uint32_t status, std::string_view reason);

/// The status in a close frame that this server has built, if it has one.
std::optional<std::uint16_t> status_of(const Packet& close_frame);

/// Joins messages into the payload of one frame.
class WebSocketFraming final : public Framing {
 public:
  /// The separator must be a literal.
  WebSocketFraming(Opcode opcode, std::string_view separator)
      : opcode_{opcode}, separator_{separator} {}

  void append_frame(std::string& out, std::span<const Packet> packets) const override;
  FrameRest start_frame(std::string& out, const Packet& large) const override;

  Opcode opcode() const { return opcode_; }

 private:
  Opcode opcode_;
  std::string_view separator_;
};

}  // namespace gyre
