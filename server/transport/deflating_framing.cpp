#include "server/transport/deflating_framing.hpp"

#include <algorithm>

#include "server/transport/deflate.hpp"

namespace gyre {

void DeflatingFraming::append_frame(std::string& out, std::span<const Packet> packets) const {
  auto plain_from = packets.begin();
  for (auto packet = packets.begin(); packet != packets.end(); ++packet) {
    const std::string_view frame = compressed_frame(*packet);
    if (frame.empty()) continue;
    if (plain_from != packet) plain_.append_frame(out, {plain_from, packet});
    out += frame;
    plain_from = packet + 1;
  }
  if (plain_from != packets.end()) plain_.append_frame(out, {plain_from, packets.end()});
}

Framing::FrameRest DeflatingFraming::start_frame(std::string& out, const Packet& large) const {
  const std::string_view frame = compressed_frame(large);
  if (frame.empty()) return plain_.start_frame(out, large);

  const std::string start = stored_block(large.prefix());
  const std::string_view shared = payload_of(frame);
  append_frame_header(out, plain_.opcode(), start.size() + shared.size(), kCompressedBit);
  out += start;
  return {.body = shared};
}

// Empty if the packet should be sent uncompressed. That result is cached in the packet too.
std::string_view DeflatingFraming::compressed_frame(const Packet& packet) const {
  if (packet.bytes().size() <= std::max(options_.min_bytes, kTooShort)) return {};
  return packet.second_form([&] {
    std::string frame;
    if (const auto payload = deflate_message(packet.bytes(), options_.level)) {
      append_frame_header(frame, plain_.opcode(), payload->size(), kCompressedBit);
      frame += *payload;
    }
    return frame;
  });
}

}  // namespace gyre
