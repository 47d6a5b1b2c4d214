#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

// Encodes a channel's events for other nodes. docs/formats.md describes the bytes.

namespace gyre {

/// Encodes a publication that has no offset.
std::string encode_event(proto::Publication publication, bool delta, std::int64_t published_at_ms);
/// Encodes a join or a leave.
std::string encode_event(ChannelEvent::Kind kind, const proto::ClientInfo& client);

/// Returns nothing if the bytes are not an event in this version of the format.
std::optional<ChannelEvent> decode_event(std::string channel, std::string_view bytes);

/// Encodes a publication for storage in a stream. The offset and epoch are left out, because its
/// place in the stream gives them.
std::string encode_entry(proto::Publication publication, bool delta, std::int64_t published_at_ms);
/// Returns null if the bytes are not an entry.
SharedPublication decode_entry(std::string_view bytes, const proto::StreamPosition& position);

}  // namespace gyre
