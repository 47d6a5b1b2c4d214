#pragma once

#include <cstdint>
#include <string_view>

#include "writer/sink.hpp"

// How messages are framed in the body of an HTTP response.

namespace gyre {

enum class StreamFormat : std::uint8_t {
  events,    ///< Server-sent events. Those of `uni_sse` have an EventFraming instead.
  lines,     ///< JSON messages, each ending in a line feed.
  protobuf,  ///< Length-prefixed messages.
};

/// If `chunked`, each frame is one chunk. The returned object is static.
const Framing& stream_framing(StreamFormat format, bool chunked);

std::string_view content_type_of(StreamFormat format);

/// The first bytes of a body, including any chunk framing.
std::string_view stream_prologue(StreamFormat format, bool chunked);

inline constexpr std::string_view kLastChunk = "0\r\n\r\n";

}  // namespace gyre
