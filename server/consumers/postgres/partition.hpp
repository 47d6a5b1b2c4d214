#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "server/consumers/postgres/pool.hpp"
#include "server/consumers/postgres/table.hpp"

namespace gyre::consumers::postgres {

/// What the partitions of one outbox share.
struct OutboxParts {
  Consumer& consumer;
  const ConnectOptions& options;
  Pool& pool;
  Table& table;
  std::size_t failing_partitions = 0;
};

/// Works through one partition in rounds. A round is a transaction that takes the partition's lock,
/// reads its first rows, runs them and deletes them. While rows keep coming, one round trip ends a
/// round and begins the next.
///
/// It never waits for the lock in PostgreSQL, which would keep a connection from the other
/// partitions. It asks again after a pause.
///
/// Threads: the loop's. Ownership: borrows the parts.
class Partition {
 public:
  Partition(OutboxParts& parts, std::size_t number) : parts_{parts}, number_{number} {}

  void start() { working_ = work(); }
  /// Completes once the rows under way have been run and deleted.
  Async<> stop();

  /// A row has been committed. This ends the pause between polls, but not a backoff.
  void notify();

  /// False if its latest round has left no rows.
  bool may_have_rows() const { return may_have_rows_; }

 private:
  enum class Outcome { drained, has_more, locked, failed };

  struct SavedProgress {
    std::string identity;  // Another row may come to have the same id.
    Progress progress;
  };

  Async<> work();
  Async<SourceResult<Outcome>> take_rounds();
  void restore_progress(Round& round);
  void save_progress(const Round& round);
  void forget_progress(const Round& round);
  void set_failing(bool is_failing);

  OutboxParts& parts_;
  const std::size_t number_;
  Alarm* poll_alarm_ = nullptr;  // Set during the pause between polls.
  std::size_t failures_ = 0;     // In a row.
  bool is_failing_ = false;      // Its latest round could not use the database.
  bool may_have_rows_ = false;
  bool is_notified_ = false;
  bool has_rows_under_way_ = false;
  bool is_stopping_ = false;
  // By id, what has been done with the rows of a round that has failed.
  std::map<std::int64_t, SavedProgress> progress_;
  Async<> working_;
};

}  // namespace gyre::consumers::postgres
