#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "server/engine/maps.hpp"
#include "server/engine/stream_rules.hpp"

// The rules for maps that the stores share.

namespace gyre {

/// Checks a write's version and key mode. `existing` is the key's version, or null if it is absent.
std::optional<MapSuppression> check_conditions(const proto::Publication& change,
                                               const MapWriteOptions& options,
                                               const StreamVersion* existing);

/// What `MapRules::max_keys` and `max_bytes` limit. An entry has its content_bytes().
struct MapSize {
  std::size_t keys = 0;
  std::size_t bytes = 0;
};

EngineError too_many_keys();
EngineError too_many_bytes();
/// A map that is over a limit, because that was lowered, may still be written if it does not grow.
std::optional<EngineError> check_growth(MapSize before, MapSize after, const MapRules& rules);

/// The change that removes `entry`. It has the entry's tags if `tags` is empty.
proto::Publication removal_of(const proto::Publication& entry,
                              proto::Shared<proto::StringMap> tags = {});

/// Sets `previous_tags` if the entry that the change replaces or removes has other tags.
void note_previous_tags(proto::Publication& change, const proto::Publication& entry);

/// Selects the offsets that a query asks for, from a map that still has those above `trimmed`.
OffsetRange select_changes(const MapChangesQuery& query, std::uint64_t top, std::uint64_t trimmed);

/// What is left of a page's size as it is filled.
class MapPageRoom {
 public:
  explicit MapPageRoom(MapPageSize size) : left_{size} {}

  bool is_full() const { return left_.entries == 0 || left_.bytes == 0; }
  /// The page must not be full.
  void take(const MapEntry& entry);

 private:
  MapPageSize left_;
};

}  // namespace gyre
