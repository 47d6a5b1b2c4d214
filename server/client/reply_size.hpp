#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "server/auth/channel_rules.hpp"
#include "server/client/command_error.hpp"
#include "server/engine/engine.hpp"

// Estimates of the size of a reply, made without encoding it, and the limits on that size.

namespace gyre {

using Publications = std::vector<SharedPublication>;

// These are upper bounds for every dialect.

/// A connect or subscribe result, without its data, its publications and any nested results.
inline constexpr std::size_t kMaxBareResultBytes = 320;
std::size_t max_quoted_bytes(std::string_view text);
std::size_t max_encoded_bytes(const proto::Publication& publication);
std::size_t max_encoded_bytes(std::span<const SharedPublication> publications);

/// What a reply counts for against `channel.max_publication_size`. A lone publication counts as it
/// did when it was published, so that whatever was accepted can be read back.
std::size_t reply_bytes(const Publications& publications);
/// What one client adds to a reply to `presence`.
std::size_t reply_bytes(const proto::ClientInfo& client);

/// Recovered publications may not make a reply larger than this. By default, clients on iOS and in
/// Python accept no more, and on a slow network an SDK's wait for the reply would time out. Either
/// way the client would reconnect, and ask for the same again.
inline constexpr std::size_t kMaxRecoveryReplyBytes = std::size_t{1} << 20;
inline bool is_too_large_for_reply(const proto::Publication& publication) {
  return kMaxBareResultBytes + max_encoded_bytes(publication) > kMaxRecoveryReplyBytes;
}

/// Converts a configured number of publications, where 0 means no limit, to HistoryQuery::limit.
inline int history_limit(std::int64_t configured) {
  if (configured <= 0) return -1;
  return static_cast<int>(std::min<std::int64_t>(configured, std::numeric_limits<int>::max()));
}

/// The most that an engine should read for one reply. A tag filter or deltas may make the reply
/// much smaller than what was read.
inline std::size_t max_read_bytes(const ChannelRules& rules) {
  return 8 * rules.max_publication_bytes();
}

/// Error 106 (too large) if a publication or a reply of this size is over
/// `channel.max_publication_size`.
[[nodiscard]] std::optional<CommandError> check_size(const ChannelRules& rules, std::size_t bytes);

}  // namespace gyre
