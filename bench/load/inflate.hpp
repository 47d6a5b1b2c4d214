#pragma once

#include <cstddef>
#include <string>

namespace gyre::load {

/// Decompresses a permessage-deflate message in place. It must have been compressed without context
/// takeover. Returns false if it is invalid, or would be larger than `max_bytes`.
bool inflate_message(std::string& message, std::size_t max_bytes);

}  // namespace gyre::load
