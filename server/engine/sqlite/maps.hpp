#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/map_rules.hpp"
#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/epochs.hpp"
#include "server/engine/sqlite/sweep.hpp"
#include "server/engine/sqlite/transaction.hpp"

namespace gyre::sqlite {

struct MapWrite {
  MapWriteResult result;
  SharedPublication change;    ///< Null if the write was suppressed.
  SharedPublication previous;  ///< As in ChannelEvent.
};

/// The tables of persistent maps: their entries, changes and idempotency keys. Every call may throw
/// an Error, after which the transaction must be rolled back.
///
/// A map has epochs as a stream does, and its changes are trimmed and swept as a stream's
/// publications are. Clearing a map only takes its name away, and leaves its rows to the sweep. A
/// map without keys, changes or idempotency keys is dropped after kEmptyStreamTtl without use.
///
/// Threads: one at a time. Ownership: borrows its arguments.
class Maps {
 public:
  Maps(Database& database, const Transaction& transaction, Epochs& epochs)
      : database_{database}, transaction_{transaction}, epochs_{epochs} {}

  EngineResult<MapWrite> write(std::string_view channel, proto::Publication change,
                               std::int64_t time_ms, const MapRules& rules,
                               const MapWriteOptions& options);
  EngineResult<MapPage> read(std::string_view channel, const MapStateQuery& query);
  EngineResult<MapPage> read(std::string_view channel, const MapChangesQuery& query);
  void clear(std::string_view channel);

  /// As Streams::sweep().
  bool sweep(DeleteBudget budget, const IsInUse& is_in_use);

 private:
  struct Map {
    std::int64_t id = 0;
    std::string first_epoch;
    std::int64_t first_run = 0;
    std::int64_t last_run = 0;  // The last run in which it was created or changed.
    proto::StreamPosition top;  // With the epoch of this run.
    std::uint64_t trimmed = 0;  // Offsets up to this one are no longer served.
    std::uint64_t swept = 0;    // The changes up to this offset have been deleted.
    MapSize size;
    std::int64_t changes_expire_at = 0;
    std::int64_t kept_until = 0;  // Even if it is empty.
    std::int64_t due = 0;
  };

  /// What a write needs to know of the key's entry.
  struct Existing {
    StreamVersion version;
    std::size_t bytes = 0;
    SharedPublication publication;  // Null if it is damaged.
  };

  /// The query whose rows map_from_row() reads.
  static std::string select_maps(std::string_view condition);
  Map map_from_row(const Statement::Rows& row) const;
  Map find_or_create(std::string_view channel);
  std::optional<Existing> find_entry(const Map& map, std::string_view key);
  void append(Map& map, std::string_view entry, std::int64_t time_ms, const MapRules& rules);
  void delete_trimmed(Map& map, DeleteBudget& budget);
  bool delete_entries(const Map& map, DeleteBudget& budget);
  void save(Map& map);
  std::int64_t next_due(const Map& map) const;

  Database& database_;
  const Transaction& transaction_;
  Epochs& epochs_;

  Statement find_map_{database_, select_maps("channel = ?")};
  Statement due_maps_{database_, select_maps("due <= ? ORDER BY due LIMIT 1")};
  Statement add_map_{database_, "INSERT INTO maps VALUES (?, ?, ?, ?, ?, 0, 0, 0, 0, 0, 0, ?, ?)"};
  Statement save_map_{database_,
                      "UPDATE maps SET last_run = ?, top = ?, trimmed = ?, swept = ?, keys = ?, "
                      "bytes = ?, changes_end = ?, ends = ? WHERE id = ?"};
  Statement schedule_map_{database_, "UPDATE maps SET due = ? WHERE id = ?"};
  Statement retire_map_{database_,
                        "UPDATE maps SET channel = NULL, trimmed = top, due = 0 WHERE channel = ?"};
  Statement delete_map_{database_, "DELETE FROM maps WHERE id = ?"};

  Statement find_entry_{database_,
                        "SELECT position, time, entry, version, version_epoch, bytes "
                        "FROM map_entries WHERE map = ? AND key = ?"};
  Statement read_entries_{
      database_,
      "SELECT position, time, entry FROM map_entries WHERE map = ? AND key > ? ORDER BY key"};
  Statement put_entry_{database_,
                       "INSERT INTO map_entries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
                       "ON CONFLICT (map, key) DO UPDATE SET position = ?3, time = ?4, "
                       "version = ?5, version_epoch = ?6, bytes = ?7, entry = ?8"};
  Statement first_entry_{database_, "SELECT key, bytes FROM map_entries WHERE map = ? LIMIT 1"};
  Statement delete_entry_{database_, "DELETE FROM map_entries WHERE map = ? AND key = ?"};

  Statement add_change_{database_, "INSERT INTO map_changes VALUES (?, ?, ?, ?)"};
  Statement read_change_{
      database_, "SELECT position, time, entry FROM map_changes WHERE map = ? AND position = ?"};
  Statement measure_change_{database_,
                            "SELECT length(entry) FROM map_changes WHERE map = ? AND position = ?"};
  Statement delete_change_{database_, "DELETE FROM map_changes WHERE map = ? AND position = ?"};

  Statement find_key_{
      database_,
      "SELECT position, epoch FROM map_idempotency_keys WHERE map = ? AND key = ? AND ends > ?"};
  Statement add_key_{database_,
                     "INSERT OR REPLACE INTO map_idempotency_keys VALUES (?, ?, ?, ?, ?)"};
  ExpiredRows expired_keys_{database_, "map_idempotency_keys", "ends", "length(key)"};
};

}  // namespace gyre::sqlite
