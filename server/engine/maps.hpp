#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/engine.hpp"

// The interface of a store of maps. A map is a channel that holds a value for each key. The rules
// of engine.hpp apply here too.
//
// A change is a publication with a `key`, and with `removed` if the key is gone. The store reports
// it to the listener of its engine's broker, which must be subscribed to the channel, in the same
// step that applies it. So all subscribers see one order. A change never has a `version`.
// It has `previous_tags` where that applies, and an entry of the state never has.

namespace gyre {

inline constexpr std::size_t kMaxMapKeyBytes = 1024;

/// How a namespace keeps its maps. A reload may change anything here except whether there is a
/// stream and whether keys expire, and a restart may change those too.
struct MapRules {
  bool has_stream() const { return stream_size > 0; }
  bool is_persistent() const { return key_ttl.count() == 0; }

  /// A key is removed this long after its last write, as an ordinary change. Zero is never.
  std::chrono::milliseconds key_ttl{0};
  /// How many changes are kept. With zero, nothing has an offset, and the epoch never changes.
  std::size_t stream_size = 0;
  std::chrono::milliseconds stream_ttl{0};  ///< Of all the changes, from the last write.
  /// A map with a stream loses its position this long after its last read or write. Zero is never.
  std::chrono::milliseconds meta_ttl{0};
  std::chrono::seconds idempotency_ttl = std::chrono::minutes{5};

  /// A write that would grow a map past these fails with `over_limit`. A removal never does.
  std::size_t max_keys = std::numeric_limits<std::size_t>::max();
  std::size_t max_bytes = std::numeric_limits<std::size_t>::max();
};

/// The condition on whether the key exists.
enum class KeyMode { any, if_new, if_exists };

/// Reads the name that the server API and proxies use. The empty name is `any`.
constexpr std::optional<KeyMode> key_mode_named(std::string_view name) {
  if (name == "if_new") return KeyMode::if_new;
  if (name == "if_exists") return KeyMode::if_exists;
  return name.empty() ? std::optional{KeyMode::any} : std::nullopt;
}

struct MapWriteOptions {
  KeyMode key_mode = KeyMode::any;
  /// With `if_new`: a write that is suppressed because the key exists restarts its TTL.
  bool renews_key = false;
  bool delta = false;  ///< The event has the key's previous entry. It needs a stream.
  std::string idempotency_key;
  std::uint64_t version = 0;  ///< Zero keeps the key's version. It needs a stream.
  std::string version_epoch;
};

/// Why a successful write changed nothing, in the order of the checks.
enum class MapSuppression { idempotency, version, key_exists, key_not_found };

/// The name that the server API and the metrics use.
constexpr std::string_view name_of(MapSuppression why) {
  switch (why) {
    using enum MapSuppression;
    case idempotency:
      return "idempotency";
    case version:
      return "version";
    case key_exists:
      return "key_exists";
    case key_not_found:
      return "key_not_found";
  }
  return {};
}

struct MapWriteResult {
  /// The change's position. For a repeated idempotency key it is the first call's, and for any
  /// other suppression the map's top.
  proto::StreamPosition position;
  std::optional<MapSuppression> suppressed;
};

/// An entry of a map's state, or one of its changes.
struct MapEntry {
  SharedPublication publication;  ///< As subscribers were sent it.
  std::int64_t time_ms = 0;       ///< The Unix time of the change.
};

/// The bounds of one read. A page ends with the entry that takes it to either of them.
struct MapPageSize {
  std::size_t entries = 0;  ///< Zero reads only the position.
  std::size_t bytes = std::size_t{256} << 10;
};

struct MapStateQuery {
  MapPageSize size;
  std::string cursor;  ///< Empty for the first page.
  std::string key;     ///< If set, reads only that entry, whatever `size` is.
};

struct MapChangesQuery {
  MapPageSize size;
  /// Reads the changes after this offset, or in reverse those before it. If the nearest ones are no
  /// longer kept, the page begins with the first that is; the caller checks for that.
  std::optional<std::uint64_t> since;
  bool reverse = false;
  std::string since_epoch;  ///< Only for MapPage::continues(). It selects nothing.
};

struct MapPage {
  /// Whether the query's position, which has this epoch, can be compared with `top`.
  bool continues(std::string_view epoch) const {
    return epoch == top.epoch || continues_earlier_epoch;
  }

  proto::StreamPosition top;  ///< Read in the same step as the entries.
  std::vector<MapEntry> entries;
  std::string next;  ///< For the state: the cursor of the next page, or empty after the last.
  std::size_t key_count = 0;       ///< For the state: the keys of the whole map.
  bool may_be_incomplete = false;  ///< As in HistoryPage.
  /// The query's position has an earlier epoch, but the changes up to it are the same.
  bool continues_earlier_epoch = false;
};

class MapStore {
 public:
  virtual ~MapStore() = default;

  /// Says that the configuration has maps. Until this or any other call, a store outside the
  /// process does no work there. Call it before the engine opens if possible, which then checks the
  /// store.
  virtual void enable() {}

  /// Writes `change.key`, or removes it if `change.removed` is set. A removal is reported with the
  /// entry's tags unless it has its own, and never with data or info. Of the options, a removal
  /// uses only the idempotency key.
  virtual void write(std::string_view channel, proto::Publication change, const MapRules& rules,
                     const MapWriteOptions& options, EngineCompletion<MapWriteResult> done) = 0;

  // Reading a map with a stream gives it an epoch if it has none. If it is never written to, it is
  // kept while the channel has subscribers, and for at most kEmptyStreamTtl after the last read.

  /// A key that stays unchanged through a listing appears on at least one page. A page may be short
  /// or empty although another follows. A cursor that the store cannot read is a `bad_request`.
  virtual void read_state(std::string_view channel, const MapRules& rules,
                          const MapStateQuery& query, EngineCompletion<MapPage> done) = 0;
  virtual void read_changes(std::string_view channel, const MapRules& rules,
                            const MapChangesQuery& query, EngineCompletion<MapPage> done) = 0;

  /// Forgets the state, the changes, the epoch and the idempotency keys, and reports a gap.
  virtual void clear(std::string_view channel, const MapRules& rules,
                     EngineCompletion<Done> done) = 0;
};

}  // namespace gyre
