#pragma once

#include <cstdint>
#include <string_view>

#include "writer/sink.hpp"

// Messages as they stand in the body of an HTTP response.

namespace gyre {

enum class StreamFormat : std::uint8_t {
  events,    ///< Server-sent events: one JSON message each.
  lines,     ///< JSON messages, each ending in a line feed.
  protobuf,  ///< Messages after their lengths.
};

/// If `chunked`, each frame is one chunk. The framing lives for ever.
const Framing& stream_framing(StreamFormat format, bool chunked);

std::string_view content_type_of(StreamFormat format);

/// What a body starts with, as it goes on the wire.
std::string_view stream_prologue(StreamFormat format, bool chunked);

inline constexpr std::string_view kLastChunk = "0\r\n\r\n";

}  // namespace gyre
