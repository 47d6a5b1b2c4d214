#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "server/auth/channel_rules.hpp"
#include "server/engine/engine.hpp"
#include "server/session/failure.hpp"

// How large a reply will be, found without encoding it, and whether it may be.

namespace gyre {

using Publications = std::vector<SharedPublication>;

// Sizes that no dialect exceeds.

/// A connect or subscribe result, less its data, its publications and the results within it.
inline constexpr std::size_t kMaxBareResultBytes = 320;
std::size_t max_quoted_bytes(std::string_view text);
std::size_t max_encoded_bytes(const Publications& publications);

/// What a reply counts for against `channel.max_publication_size`. A lone publication counts as it
/// did when it was published, so that whatever was accepted can be read back.
std::size_t reply_bytes(const Publications& publications);
/// What one client adds to a reply to `presence`.
std::size_t reply_bytes(const proto::ClientInfo& client);

/// The most that an engine should read for one reply. A tag filter or deltas may make the reply
/// much smaller than what was read.
inline std::size_t max_read_bytes(const ChannelRules& rules) {
  return 8 * rules.max_publication_bytes();
}

/// Error 106 if a publication or a reply of this size is over `channel.max_publication_size`.
[[nodiscard]] std::optional<Failure> check_size(const ChannelRules& rules, std::size_t bytes);

/// A connect or subscribe reply while it is being made. Each of its recoveries adds to it.
struct ReplySize {
  std::size_t bytes = 0;            ///< Of the message itself.
  std::size_t recovered_bytes = 0;  ///< In the message, or in the pushes that follow it.
};

}  // namespace gyre
