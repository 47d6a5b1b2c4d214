#include "server/engine/map_rules.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace gyre {

std::optional<MapSuppression> check_conditions(const proto::Publication& change,
                                               const MapWriteOptions& options,
                                               const StreamVersion* existing) {
  using enum MapSuppression;
  if (existing == nullptr) {
    const bool needs_key = change.removed || options.key_mode == KeyMode::if_exists;
    return needs_key ? std::optional{key_not_found} : std::nullopt;
  }
  if (change.removed) return std::nullopt;
  if (existing->supersedes(options.version, options.version_epoch)) return version;
  return options.key_mode == KeyMode::if_new ? std::optional{key_exists} : std::nullopt;
}

EngineError too_many_keys() {
  return {"the map has map.max_keys keys; remove some, or raise that",
          EngineError::Kind::over_limit};
}

EngineError too_many_bytes() {
  return {"the map would grow past map.max_bytes; remove keys, or raise that",
          EngineError::Kind::over_limit};
}

std::optional<EngineError> check_growth(MapSize before, MapSize after, const MapRules& rules) {
  if (after.keys > std::max(before.keys, rules.max_keys)) return too_many_keys();
  if (after.bytes > std::max(before.bytes, rules.max_bytes)) return too_many_bytes();
  return std::nullopt;
}

proto::Publication removal_of(const proto::Publication& entry,
                              proto::Shared<proto::StringMap> tags) {
  if (tags->empty()) tags = entry.tags;
  return {.tags = std::move(tags), .removed = true, .key = entry.key};
}

void note_previous_tags(proto::Publication& change, const proto::Publication& entry) {
  if (change.tags != entry.tags) change.previous_tags = entry.tags;
}

OffsetRange select_changes(const MapChangesQuery& query, std::uint64_t top, std::uint64_t trimmed) {
  constexpr std::size_t kMaxLimit = std::numeric_limits<int>::max();
  HistoryQuery history{.limit = static_cast<int>(std::min(query.size.entries, kMaxLimit)),
                       .reverse = query.reverse};
  if (query.since) history.since = proto::StreamPosition{.offset = *query.since};
  return select_offsets(history, {.top = {.offset = top}}, trimmed);
}

void MapPageRoom::take(const MapEntry& entry) {
  --left_.entries;
  left_.bytes -= std::min(left_.bytes, entry.publication->content_bytes());
}

}  // namespace gyre
