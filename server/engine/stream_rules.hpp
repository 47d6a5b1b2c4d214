#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

// How a stream behaves, wherever it is kept.

namespace gyre {

constexpr std::chrono::seconds meta_ttl_or_default(std::chrono::seconds meta_ttl) {
  return meta_ttl.count() > 0 ? meta_ttl : std::chrono::days{30};
}

/// How long a stream that was never published to lasts after a read. Anyone who may subscribe can
/// make such streams by the thousand. While the channel has subscribers, the time is renewed.
inline constexpr std::chrono::seconds kEmptyStreamTtl{120};

constexpr std::chrono::seconds empty_stream_ttl(std::chrono::seconds meta_ttl) {
  return std::min(meta_ttl_or_default(meta_ttl), kEmptyStreamTtl);
}

/// Whether the query asks for all that has followed the start of a stream other than the one at
/// `top`. If no stream of the channel that had publications has been forgotten since that one
/// began, then it stayed empty, and the present stream continues it.
inline bool reads_from_start_of_other_stream(const HistoryQuery& query,
                                             const proto::StreamPosition& top) {
  return query.since && !query.reverse && query.since->offset == 0 &&
         query.since->epoch != top.epoch;
}

/// A TimePoint overflows after 292 years, which a configured "forever" can reach.
constexpr std::chrono::seconds capped_ttl(std::chrono::seconds ttl) {
  return std::min<std::chrono::seconds>(ttl, std::chrono::years{100});
}

std::string new_epoch();

/// Gives a publication its offset. Whoever subscribed before the stream existed learns its epoch
/// from the first.
void place_in_stream(proto::Publication& publication, const proto::StreamPosition& position);

/// The last version that was published to a stream. Zero is no version.
struct StreamVersion {
  /// Whether a publication of this version comes too late to be published.
  bool supersedes(std::uint64_t version, std::string_view version_epoch) const;
  void advance(std::uint64_t version, std::string_view version_epoch);

  std::uint64_t number = 0;
  std::string epoch;
};

/// The offsets above `after`, up to and with `through`.
struct OffsetRange {
  std::uint64_t size() const { return through - after; }

  std::uint64_t after = 0;
  std::uint64_t through = 0;
};

/// What a query asks for, of a stream that keeps the offsets above `trimmed`. `page` has the
/// stream's top, and says whether it continues the query's epoch.
OffsetRange select_offsets(const HistoryQuery& query, const HistoryPage& page,
                           std::uint64_t trimmed);

}  // namespace gyre
