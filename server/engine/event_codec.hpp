#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

// A channel's events as they travel between nodes. docs/cluster-formats.md describes the bytes.

namespace gyre {

/// A publication that has no offset.
std::string encode_event(proto::Publication publication, bool delta, std::int64_t published_at_ms);
/// A join or a leave.
std::string encode_event(ChannelEvent::Kind kind, const proto::ClientInfo& client);

/// Nothing if the bytes are not an event in this version of the format.
std::optional<ChannelEvent> decode_event(std::string channel, std::string_view bytes);

/// What a stream keeps of a publication. Its offset and epoch follow from its place.
std::string encode_entry(proto::Publication publication, bool delta, std::int64_t published_at_ms);
/// Null if the bytes are not an entry.
SharedPublication decode_entry(std::string_view bytes, const proto::StreamPosition& position);

}  // namespace gyre
