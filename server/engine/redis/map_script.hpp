#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/maps.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/router.hpp"

// The requests that act on one map in Redis, and their replies. docs/formats.md describes what they
// store.

namespace gyre::redis {

/// How long Redis keeps a map that has neither entries nor offsets after its last use.
std::chrono::milliseconds empty_map_ttl(const MapRules& rules);

/// Makes the requests for one map.
class MapRequests {
 public:
  /// Without `publishes`, changes are stored but not sent to the subscribed nodes.
  MapRequests(const Names& names, std::string_view channel, bool publishes);

  Request write(proto::Publication change, const MapRules& rules, const MapWriteOptions& options,
                std::int64_t now_ms) const;
  Request read(const MapRules& rules, const MapStateQuery& query) const;
  Request read(const MapRules& rules, const MapChangesQuery& query) const;
  Request clear(const MapRules& rules) const;
  /// Removes up to `max_keys` expired keys, under the rules with which the map was last used.
  Request expire(std::int64_t max_keys, std::int64_t now_ms) const;

 private:
  Request begin(std::string_view operation, const MapRules* rules,
                std::optional<std::string_view> idempotency_key = {}) const;

  KeyGroup keys_;
  std::string topic_;
};

EngineResult<MapWriteResult> read_map_write(Value reply, bool has_stream);

/// The reply to a read.
struct MapReadReply {
  explicit MapReadReply(const Value& reply) : reply_{reply} {}

  /// An index of the map is being rebuilt, and the request must be repeated.
  bool must_repeat() const { return reply_.is_nil(); }
  /// The position in Redis, which a map has even if it has no stream.
  proto::StreamPosition position() const;
  /// The time until the next key expires, if any key does.
  std::optional<std::chrono::milliseconds> next_expiry() const;

  EngineResult<MapPage> page(bool has_stream, const MapStateQuery& query) const;
  EngineResult<MapPage> page(bool has_stream, const MapChangesQuery& query) const;

 private:
  Value reply_;
};

struct MapExpiryReply {
  explicit MapExpiryReply(const Value& reply);

  std::int64_t removed_keys = 0;
  /// How long the oldest of those had been expired.
  std::chrono::milliseconds lag{0};
  /// As in MapReadReply. Zero means that there is more to do at once.
  std::optional<std::chrono::milliseconds> next_expiry;
};

}  // namespace gyre::redis
