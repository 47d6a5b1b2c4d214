#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "server/transport/frames.hpp"

namespace gyre {

/// The framing for connections that use permessage-deflate. A packet that compression makes smaller
/// goes out as a frame of its own, and the packet caches that frame for all other connections.
/// Other packets are joined into plain frames, as they would be without compression.
class DeflatingFraming final : public Framing {
 public:
  /// Packets of up to this size are never compressed, whatever the options say.
  static constexpr std::size_t kTooShort = 32;

  struct Options {
    int level = 1;              ///< As for deflate_message().
    std::size_t min_bytes = 0;  ///< Only longer packets are compressed.
  };

  /// The separator must be a literal.
  DeflatingFraming(Opcode opcode, std::string_view separator, Options options)
      : plain_{opcode, separator}, options_{options} {}

  void append_frame(std::string& out, std::span<const Packet> packets) const override;
  FrameRest start_frame(std::string& out, const Packet& large) const override;

  /// The same framing without compression.
  const WebSocketFraming& plain() const { return plain_; }

 private:
  std::string_view compressed_frame(const Packet& packet) const;

  WebSocketFraming plain_;
  Options options_;
};

}  // namespace gyre
