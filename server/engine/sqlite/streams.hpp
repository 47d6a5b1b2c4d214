#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "server/engine/engine.hpp"
#include "server/engine/reports.hpp"
#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/epochs.hpp"
#include "server/engine/sqlite/sweep.hpp"
#include "server/engine/sqlite/transaction.hpp"
#include "server/engine/stream_rules.hpp"
#include "util/sharded.hpp"

namespace gyre::sqlite {

struct Admission {
  std::optional<Suppression> suppressed;
  proto::StreamPosition position;
  SharedPublication previous;  ///< As in ChannelEvent.
};

/// The tables of streams, their publications and their idempotency keys. Every call may throw an
/// Error, after which the transaction must be rolled back.
///
/// Dropping publications only moves a mark, so it takes no longer for a million than for one. The
/// rows behind the mark are deleted a few at a time. Each stream is `due` for a sweep no later than
/// its next deadline; use postpones deadlines, so that column changes once per TTL.
///
/// Threads: one at a time. Ownership: borrows its arguments.
class Streams {
 public:
  Streams(Database& database, const Transaction& transaction, Epochs& epochs);

  /// `entry` is from encode_entry().
  Admission publish(std::string_view channel, std::string_view entry, std::uint64_t version,
                    const PublishOptions& options);
  EngineResult<HistoryPage> read(std::string_view channel, const HistoryQuery& query);
  void remove_publications(std::string_view channel);

  /// Before a commit. A stream is written once, however often the transaction has changed it.
  void flush();
  /// After a commit. Its streams are remembered until the next sweep, to save looking them up.
  void settle();
  /// After a rollback.
  void forget() { in_use_.clear(); }

  /// Deletes what has expired or was dropped, with a `budget` for keys and one for the rest. True
  /// if there may be more. It needs a transaction of its own. An empty stream stays if it
  /// `is_in_use`.
  bool sweep(Budget budget,
             const std::function<bool(std::string_view channel, bool of_earlier_run)>& is_in_use);

 private:
  struct Stream {
    std::int64_t id = 0;
    std::string first_epoch;
    std::int64_t last_run = 0;  // In which it was created or published to.
    proto::StreamPosition top;  // With the epoch of this run.
    std::uint64_t trimmed = 0;  // Offsets up to this one are not served,
    std::uint64_t swept = 0;    // and up to this one they are deleted.
    StreamVersion version;
    std::int64_t publications_end = 0;
    std::int64_t ends = 0;  // Never before publications_end.
    std::int64_t due = 0;

    /// Only the sweep ends an empty stream, since it may have subscribers.
    bool has_ended(std::int64_t now_ms) const { return top.offset > 0 && ends <= now_ms; }

    // Of this transaction.
    bool changed = false;
    std::int64_t appended = 0;
    std::int64_t appended_bytes = 0;
    std::unordered_map<std::uint64_t, SharedPublication> decoded;  // Shared by all who read them.
  };

  Stream stream_in(const Statement::Rows& row) const;
  void expire_publications(Stream& stream) const;
  Stream* find(std::string_view channel);
  Stream& find_or_create(std::string_view channel);
  bool continues_earlier_epoch(std::string_view channel, const Stream& stream,
                               const HistoryQuery& query);
  void keep_alive(Stream& stream, std::chrono::seconds meta_ttl) const;
  HistoryPage fetch(Stream& stream, OffsetRange range, std::size_t max_bytes);
  void delete_trimmed(Stream& stream, Budget& budget);
  void save(const Stream& stream);
  std::int64_t next_due(const Stream& stream) const;
  std::int64_t after(std::chrono::seconds ttl) const;

  const Transaction& transaction_;
  Epochs& epochs_;
  ByName<Stream> in_use_;
  ByName<Stream> recent_;  // As they are on disk. None is in use as well.

  Statement find_stream_;
  Statement due_streams_;
  Statement retire_stream_;
  Statement add_stream_;
  Statement save_stream_;
  Statement schedule_stream_;
  Statement delete_stream_;
  Statement add_publication_;
  Statement read_publications_;
  Statement measure_publication_;
  Statement delete_publication_;
  Statement find_key_;
  Statement add_key_;
  ExpiredRows expired_keys_;
};

}  // namespace gyre::sqlite
