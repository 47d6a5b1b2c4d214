#include "server/transport/frames.hpp"

#include "util/utf8.hpp"

namespace gyre {
namespace {

void append_big_endian(std::string& out, std::uint64_t number, int bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

// 1004 to 1006 must never be sent, and 1015 to 2999 are not assigned for use in frames.
bool is_close_status(std::uint32_t status) {
  return (status >= 1000 && status <= 1003) || (status >= 1007 && status <= 1014) ||
         (status >= 3000 && status <= kLastCloseStatus);
}

}  // namespace

void append_frame_header(std::string& out, Opcode opcode, std::size_t payload_size,
                         unsigned reserved_bits) {
  out += static_cast<char>(kFinalFragment | reserved_bits | static_cast<unsigned>(opcode));
  if (payload_size <= kMaxShortPayload) {
    out += static_cast<char>(payload_size);
  } else {
    const bool is_long = payload_size > 0xFFFF;
    out += static_cast<char>(kMaxShortPayload + (is_long ? 2 : 1));
    append_big_endian(out, payload_size, is_long ? 8 : 2);
  }
}

std::string_view payload_of(std::string_view frame) {
  const std::size_t length = static_cast<unsigned char>(frame[1]);
  if (length <= kMaxShortPayload) return frame.substr(2);
  return frame.substr(length == kMaxShortPayload + 1 ? 2 + 2 : 2 + 8);
}

Packet whole_frame(Opcode opcode, std::string_view payload) {
  std::string frame;
  append_frame_header(frame, opcode, payload.size());
  return Packet::verbatim(frame += payload);
}

Packet close_frame(std::uint32_t status, std::string_view reason) {
  if (!is_close_status(status)) return {};
  // The reason is shortened if necessary, so that the status always gets through.
  reason = reason.substr(0, kMaxShortPayload - 2);
  while (!is_utf8(reason)) reason.remove_suffix(1);
  std::string payload;
  append_big_endian(payload, status, 2);
  payload += reason;
  return whole_frame(Opcode::close, payload);
}

std::optional<std::uint16_t> status_of(const Packet& close_frame) {
  const std::string_view payload = payload_of(close_frame.bytes());
  if (payload.empty()) return std::nullopt;
  return static_cast<std::uint16_t>(static_cast<unsigned char>(payload[0]) << 8 |
                                    static_cast<unsigned char>(payload[1]));
}

void WebSocketFraming::append_frame(std::string& out, std::span<const Packet> packets) const {
  std::size_t size = separator_.size() * (packets.size() - 1);
  for (const Packet& packet : packets) size += packet.bytes().size();
  append_frame_header(out, opcode_, size);

  out += packets.front().bytes();
  for (const Packet& packet : packets.subspan(1)) out.append(separator_).append(packet.bytes());
}

Framing::FrameRest WebSocketFraming::start_frame(std::string& out, const Packet& large) const {
  append_frame_header(out, opcode_, large.prefix().size() + large.bytes().size());
  out += large.prefix();
  return {.body = large.bytes()};
}

}  // namespace gyre
