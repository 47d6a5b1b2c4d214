#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "config/sections/channel.hpp"
#include "server/engine/engine.hpp"
#include "server/hub/encoding.hpp"
#include "server/metrics/labels.hpp"
#include "server/runtime/async.hpp"
#include "server/session/reply_size.hpp"

namespace gyre {

/// A configured limit as a query's, in which zero would mean something else.
inline int history_limit(std::int64_t configured) {
  if (configured <= 0) return -1;
  return static_cast<int>(std::min<std::int64_t>(configured, std::numeric_limits<int>::max()));
}

/// A client's wish to catch up from where it was: what to read, and what to make of it.
struct Recovery {
  HistoryQuery query() const;
  metrics::Action action() const {
    using enum metrics::Action;
    return mode == config::RecoveryMode::cache ? history_recover_cache : history_recover;
  }

  /// What the client has missed, oldest first; nothing if not all of it can be had.
  std::optional<Publications> missed(const HistoryPage& page) const;
  /// For the log, when missed() gives nothing.
  std::string_view why_failed(const HistoryPage& page) const;

  config::RecoveryMode mode;
  const proto::StreamPosition& since;
  const proto::FilterNode* filter;  ///< May be null.
  int limit;                        ///< Negative: none.
};

/// Rewrites consecutive publications for a subscription with deltas: the first whole, each other
/// from the one before. False if the dialect cannot carry one. It runs in slices for Work::query,
/// and leaves the rest as they are once it has made more than `max_bytes`.
Async<bool> chain_deltas(Loop& loop, Dialect dialect, Publications& publications,
                         std::size_t max_bytes);

}  // namespace gyre
