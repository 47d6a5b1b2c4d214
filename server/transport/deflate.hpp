#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "util/expected.hpp"

// Compresses and decompresses one message of permessage-deflate (RFC 7692), with no context
// takeover. That lets all the connections of a thread share its zlib streams, which are created on
// first use.

namespace gyre {

/// Returns nothing if compression would not make the message shorter. `level` is zlib's, or -2 for
/// Huffman coding only.
std::optional<std::string> deflate_message(std::string_view message, int level);

/// Wraps up to 65,535 `bytes` in an uncompressed block, which can be put in front of a deflated
/// message to prefix it. Returns an empty string for empty input.
std::string stored_block(std::string_view bytes);

enum class InflateError { too_big, corrupt };

/// Gives up as soon as the result passes `max_bytes`.
Expected<std::string, InflateError> inflate_message(std::string_view payload,
                                                    std::size_t max_bytes);

}  // namespace gyre
