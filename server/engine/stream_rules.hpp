#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

// How a stream behaves, wherever it is kept.

namespace gyre {

/// How long a publish is remembered by its idempotency key.
inline constexpr std::chrono::seconds kIdempotencyWindow{300};

constexpr std::chrono::seconds meta_ttl_or_default(std::chrono::seconds meta_ttl) {
  return meta_ttl.count() > 0 ? meta_ttl : std::chrono::days{30};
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

/// What a query asks for, of a stream that keeps the offsets above `trimmed`.
OffsetRange select_offsets(const HistoryQuery& query, const proto::StreamPosition& top,
                           std::uint64_t trimmed);

}  // namespace gyre
