#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "server/engine/engine.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/router.hpp"

// The copies of a publication that a script sends to the patterns that match its channel.
// PatternSubscriptions explains the design, and docs/formats.md the bytes.

namespace gyre::redis {

/// Lua that defines `find_patterns(channel, pattern_topics, interest_topics)`. That returns nothing
/// if `channel` is nil or no node follows a prefix of it. Otherwise it returns a function
/// `(event, sent)`, which publishes the copies and returns their size. `sent` is the size of the
/// message that the script has published to the channel itself.
///
/// A script must look for patterns before its first write, since Redis may refuse that call.
extern const std::string_view kFindPatterns;

/// Appends the arguments of `find_patterns` to a request that is otherwise complete, and sets its
/// `max_extra_bytes` and `reaches_patterns`.
void add_pattern_arguments(Request& request, const Names& names, std::string_view channel);

/// Decodes a message on the pattern's topic: a publication, or a gap in place of a copy that was
/// too large. Returns nothing if it is neither.
std::optional<ChannelEvent> decode_pattern_copy(std::string_view pattern, std::string_view bytes);

}  // namespace gyre::redis
