#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/consumers/consumer.hpp"
#include "server/consumers/postgres/connect_options.hpp"
#include "server/consumers/postgres/connection.hpp"

namespace gyre::consumers::postgres {

/// What the transaction of one round has read.
struct Round {
  bool has_lock = false;
  bool is_full = false;  ///< The partition may have more rows.
  std::vector<std::int64_t> ids;
  std::vector<Message> messages;  ///< One for each id.
};

/// The SQL for the outbox table. Each function that takes a connection makes one round trip.
///
/// Threads: the loop's. Ownership: borrows its arguments.
class Table {
 public:
  /// A round takes no further row once its payloads have this many bytes.
  static constexpr std::size_t kMaxRoundBytes = std::size_t{4} << 20;
  static constexpr std::size_t kMaxCountedRows = 100'000;

  Table(const Consumer& consumer, const ConnectOptions& options);

  /// Call it first. It checks the DSN's settings, and does not need the table to exist.
  Async<SourceResult<>> prepare(Connection& connection);

  /// Begins a transaction and, if the partition's lock is free, takes it and reads the first rows.
  Async<SourceResult<Round>> begin(Connection& connection, std::size_t partition);

  /// Deletes these rows, and commits. With `begins_next`, it goes on as begin() does.
  Async<SourceResult<Round>> commit(Connection& connection, std::size_t partition,
                                    std::span<const std::int64_t> ids, bool begins_next);

  /// The rows in all the consumer's partitions, up to kMaxCountedRows.
  Async<SourceResult<std::uint64_t>> count(Connection& connection);

 private:
  std::string read_sql(std::size_t partition) const;
  SourceResult<Round> read_round(const Results& results, std::size_t partition);
  void note_missing_xmin(const QueryError& error);

  const Consumer& consumer_;
  const config::PostgresConsumer& config_;
  const ConnectOptions& options_;
  std::string begin_sql_;
  std::string cluster_id_sql_ = "''";
  bool has_xmin_ = true;
  // For each partition, how many rows its next round asks for. PostgreSQL converts all of those to
  // text, also the ones past kMaxRoundBytes, so the number is lowered while rows are large.
  std::vector<std::int64_t> row_limits_;
};

}  // namespace gyre::consumers::postgres
