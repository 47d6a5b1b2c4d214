#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "util/expected.hpp"

// One message of permessage-deflate (RFC 7692), with no context taken over from the one before.
// That lets all the connections of a thread share its zlib streams, which are made on first use.

namespace gyre {

/// Nothing if the result would be no shorter. `level` is zlib's, or -2 for Huffman coding only.
std::optional<std::string> deflate_message(std::string_view message, int level);

/// Up to 65,535 `bytes`, uncompressed, in a form that may stand before a deflated message and so
/// become its start. Empty if they are.
std::string stored_block(std::string_view bytes);

enum class InflateError { too_big, corrupt };

/// Gives up as soon as the result passes `max_bytes`.
Expected<std::string, InflateError> inflate_message(std::string_view payload,
                                                    std::size_t max_bytes);

}  // namespace gyre
