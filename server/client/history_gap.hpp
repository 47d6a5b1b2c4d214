#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/engine/engine.hpp"

namespace gyre {

/// Why history cannot give a client all that follows its position.
struct HistoryGap {
  std::string_view reason;  ///< A literal, for the log or the client.
  /// The offset after which it can go on, without getting any publication twice.
  std::uint64_t resume_after = 0;
};

/// `page` was read forward from `since`, or from just before it. `limit` is the most publications
/// that the client may have missed, and is negative if there is no such limit.
std::optional<HistoryGap> find_gap(const HistoryPage& page, const proto::StreamPosition& since,
                                   int limit);

/// The reason why no client may recover from `page`, if there is one.
std::optional<std::string_view> check_usable(const HistoryPage& page);

}  // namespace gyre
