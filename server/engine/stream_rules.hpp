#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

// The rules for history streams that all engines share.

namespace gyre {

constexpr std::chrono::seconds meta_ttl_or_default(std::chrono::seconds meta_ttl) {
  return meta_ttl.count() > 0 ? meta_ttl : std::chrono::days{30};
}

/// How long a stream that was never published to is kept after a read. It is short because anyone
/// who may subscribe can create thousands of them. It is renewed while the channel has subscribers.
inline constexpr std::chrono::seconds kEmptyStreamTtl{120};

constexpr std::chrono::seconds empty_stream_ttl(std::chrono::seconds meta_ttl) {
  return std::min(meta_ttl_or_default(meta_ttl), kEmptyStreamTtl);
}

/// Whether the query reads forward from offset 0 of another epoch than `top`'s. The current stream
/// continues that epoch if the engine has dropped no non-empty stream of the channel since the
/// epoch began, because the earlier stream must then have stayed empty.
inline bool reads_from_start_of_other_stream(const HistoryQuery& query,
                                             const proto::StreamPosition& top) {
  return query.since && !query.reverse && query.since->offset == 0 &&
         query.since->epoch != top.epoch;
}

/// Caps a TTL, because a TimePoint overflows after 292 years and a configured "forever" is longer.
constexpr std::chrono::seconds capped_ttl(std::chrono::seconds ttl) {
  return std::min<std::chrono::seconds>(ttl, std::chrono::years{100});
}

/// Gives a publication its offset. The first one also carries the epoch, for clients that
/// subscribed before the stream existed.
void place_in_stream(proto::Publication& publication, const proto::StreamPosition& position);

/// The last version that was published to a stream. Zero means that there is none.
struct StreamVersion {
  /// Whether a publication with this version is outdated and must be suppressed.
  bool supersedes(std::uint64_t version, std::string_view version_epoch) const;
  void advance(std::uint64_t version, std::string_view version_epoch);

  std::uint64_t number = 0;
  std::string epoch;
};

/// The offsets in the interval (after, through].
struct OffsetRange {
  std::uint64_t size() const { return through - after; }

  std::uint64_t after = 0;
  std::uint64_t through = 0;
};

/// Selects the offsets that a query asks for, from a stream that still has those above `trimmed`.
/// The caller has set `page.top` and `page.continues_earlier_epoch`.
OffsetRange select_offsets(const HistoryQuery& query, const HistoryPage& page,
                           std::uint64_t trimmed);

}  // namespace gyre
