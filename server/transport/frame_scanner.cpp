#include "server/transport/frame_scanner.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "server/transport/frames.hpp"

namespace gyre {
namespace {

constexpr unsigned kMasked = 0x80;

}  // namespace

void FrameScanner::scan(std::span<char> bytes) {
  while (!bytes.empty()) {
    std::size_t taken = 1;
    if (payload_left_ > 0 && length_bytes_left_ == 0 && mask_bytes_left_ == 0) {
      taken = std::min<std::uint64_t>(payload_left_, bytes.size());
      payload_left_ -= taken;
    } else {
      take_header_byte(bytes.front());
    }
    bytes = bytes.subspan(taken);
  }
}

void FrameScanner::take_header_byte(char& byte) {
  const auto bits = static_cast<std::uint8_t>(byte);
  if (std::exchange(after_first_byte_, false)) {
    const unsigned length = bits & ~kMasked;
    length_bytes_left_ = length <= kMaxShortPayload ? 0 : length == kMaxShortPayload + 1 ? 2 : 8;
    payload_left_ = length_bytes_left_ == 0 ? length : 0;
    mask_bytes_left_ = (bits & kMasked) != 0 ? 4 : 0;
  } else if (length_bytes_left_ > 0) {
    --length_bytes_left_;
    payload_left_ = payload_left_ << 8 | bits;
  } else if (mask_bytes_left_ > 0) {
    --mask_bytes_left_;
  } else {
    take_first_byte(byte);
    after_first_byte_ = true;
  }
}

void FrameScanner::take_first_byte(char& byte) {
  const Opcode opcode = opcode_of({&byte, 1});
  const auto bits = static_cast<std::uint8_t>(byte);
  if (opcode < Opcode::close) more_fragments_ = (bits & kFinalFragment) == 0;
  if (!compression_ || (opcode != Opcode::text && opcode != Opcode::binary)) return;
  if ((bits & kCompressedBit) == 0) return messages_.push_back(Kind::plain);

  messages_.push_back(opcode == Opcode::text ? Kind::compressed_text : Kind::compressed_binary);
  const unsigned flags = bits & ~(kCompressedBit | kOpcodeBits);
  byte = static_cast<char>(flags | static_cast<unsigned>(Opcode::binary));
}

bool FrameScanner::between_messages() const {
  return !after_first_byte_ && length_bytes_left_ == 0 && mask_bytes_left_ == 0 &&
         payload_left_ == 0 && !more_fragments_;
}

FrameScanner::Kind FrameScanner::take_message() {
  if (!compression_) return Kind::plain;
  assert(!messages_.empty());
  const Kind kind = messages_.front();
  messages_.erase(messages_.begin());
  return kind;
}

}  // namespace gyre
