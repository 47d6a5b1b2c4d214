#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "server/engine/broker_diagnostics.hpp"
#include "server/engine/engine.hpp"
#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/epochs.hpp"
#include "server/engine/sqlite/sweep.hpp"
#include "server/engine/sqlite/transaction.hpp"
#include "server/engine/stream_rules.hpp"
#include "util/sharded.hpp"

namespace gyre::sqlite {

struct AppendResult {
  std::optional<Suppression> suppressed;
  proto::StreamPosition position;
  SharedPublication previous;  ///< As in ChannelEvent.
};

/// The tables of streams, their publications and their idempotency keys. Every call may throw an
/// Error, after which the transaction must be rolled back.
///
/// Dropping publications only moves the `trimmed` offset, so it takes constant time. The rows below
/// it are deleted a few at a time. Each stream is `due` for a sweep no later than its next
/// deadline. Using a stream postpones its deadlines but not `due`, so that column changes only once
/// per TTL.
///
/// Threads: one at a time. Ownership: borrows its arguments.
class Streams {
 public:
  Streams(Database& database, const Transaction& transaction, Epochs& epochs)
      : database_{database}, transaction_{transaction}, epochs_{epochs} {}

  /// `entry` is from encode_entry().
  AppendResult publish(std::string_view channel, std::string_view entry, std::uint64_t version,
                       const PublishOptions& options);
  EngineResult<HistoryPage> read(std::string_view channel, const HistoryQuery& query);
  void remove_publications(std::string_view channel);

  /// Call this before a commit. It writes each changed stream once, however often it has changed.
  void flush();
  /// The transaction's streams stay cached until the next sweep, to save looking them up.
  void on_commit();
  void on_rollback() { in_use_.clear(); }

  /// Deletes what has expired or was dropped, with one `budget` for keys and another for the rest.
  /// Returns true if there may be more. It needs a transaction of its own. An empty stream is kept
  /// while `is_in_use` says so.
  bool sweep(DeleteBudget budget, const IsInUse& is_in_use);

 private:
  struct Stream {
    std::int64_t id = 0;
    std::string first_epoch;
    std::int64_t last_run = 0;  // The last run in which it was created or published to.
    proto::StreamPosition top;  // With the epoch of this run.
    std::uint64_t trimmed = 0;  // Offsets up to this one are no longer served.
    std::uint64_t swept = 0;    // The rows up to this offset have been deleted.
    StreamVersion version;
    std::int64_t publications_expire_at = 0;
    std::int64_t expires_at = 0;  // Never before publications_expire_at.
    std::int64_t due = 0;

    /// Only the sweep expires an empty stream, since it may have subscribers.
    bool has_expired(std::int64_t now_ms) const { return top.offset > 0 && expires_at <= now_ms; }

    // The members below cover only the current transaction.
    bool changed = false;
    std::int64_t appended = 0;
    std::int64_t appended_bytes = 0;
    std::unordered_map<std::uint64_t, SharedPublication> decoded;  // By offset. Readers share them.
  };

  /// The query whose rows stream_from_row() reads.
  static std::string select_streams(std::string_view condition);
  Stream stream_from_row(const Statement::Rows& row) const;
  void expire_publications(Stream& stream) const;
  Stream* find(std::string_view channel);
  Stream& find_or_create(std::string_view channel);
  bool continues_earlier_epoch(std::string_view channel, const Stream& stream,
                               const HistoryQuery& query);
  void keep_alive(Stream& stream, std::chrono::seconds meta_ttl) const;
  HistoryPage fetch(Stream& stream, OffsetRange range, std::size_t max_bytes);
  void delete_trimmed(Stream& stream, DeleteBudget& budget);
  void save(const Stream& stream);
  std::int64_t next_due(const Stream& stream) const;
  std::int64_t after(std::chrono::seconds ttl) const;

  Database& database_;
  const Transaction& transaction_;
  Epochs& epochs_;
  ByName<Stream> in_use_;
  ByName<Stream> recent_;  // A cache of unchanged streams. None of them is also in `in_use_`.

  Statement find_stream_{database_, select_streams("channel = ? AND (ends > ? OR top = 0)")};
  Statement due_streams_{database_, select_streams("due <= ? ORDER BY due LIMIT 1")};
  Statement retire_stream_{database_,
                           "UPDATE streams SET channel = NULL WHERE channel = ? RETURNING id"};
  Statement add_stream_{database_,
                        "INSERT INTO streams VALUES (?, ?, ?, 0, 0, 0, 0, x'', 0, 0, ?, ?, ?)"};
  Statement save_stream_{
      database_,
      "UPDATE streams SET top = ?, trimmed = ?, swept = ?, version = ?, "
      "version_epoch = ?, publications_end = ?, ends = ?, last_run = ? WHERE id = ?"};
  Statement schedule_stream_{database_, "UPDATE streams SET due = ? WHERE id = ?"};
  Statement delete_stream_{database_, "DELETE FROM streams WHERE id = ?"};
  Statement add_publication_{database_, "INSERT INTO publications VALUES (?, ?, ?)"};
  Statement read_publications_{
      database_,
      "SELECT position, entry FROM publications "
      "WHERE stream = ? AND position > ? AND position <= ? ORDER BY position"};
  Statement measure_publication_{
      database_, "SELECT length(entry) FROM publications WHERE stream = ? AND position = ?"};
  Statement delete_publication_{database_,
                                "DELETE FROM publications WHERE stream = ? AND position = ?"};
  Statement find_key_{database_,
                      "SELECT position, epoch FROM idempotency_keys "
                      "WHERE channel = ? AND key = ? AND ends > ?"};
  Statement add_key_{database_, "INSERT OR REPLACE INTO idempotency_keys VALUES (?, ?, ?, ?, ?)"};
  ExpiredRows expired_keys_{database_, "idempotency_keys", "ends", "length(channel) + length(key)"};
};

}  // namespace gyre::sqlite
