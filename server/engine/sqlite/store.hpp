#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/epochs.hpp"
#include "server/engine/sqlite/file.hpp"
#include "server/engine/sqlite/maps.hpp"
#include "server/engine/sqlite/records.hpp"
#include "server/engine/sqlite/streams.hpp"
#include "server/engine/sqlite/transaction.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::sqlite {

/// The file, its tables and their transactions. Every call blocks.
///
/// Threads: one at a time. Ownership: borrows the clock and the listener.
class Store {
 public:
  /// Why a transaction failed, if it did. A failed transaction changes nothing.
  using Failure = std::optional<std::string>;

  /// The most rows that one sweep deletes from a table. DeleteBudget also limits the bytes.
  static constexpr int kSweepBudget = 2048;

  /// Throws as open_file() does.
  Store(const std::string& path, const Clock& clock, const BrokerListener& listener);

  /// Use these only inside `work`.
  Streams& streams() { return streams_; }
  Maps& maps() { return maps_; }
  Records& records() { return records_; }

  /// Runs `work` in a transaction, retrying once after a failure, and makes its changes durable.
  [[nodiscard]] Failure write(const std::function<void()>& work);
  /// Runs `work`, and fails if it needs to change anything.
  [[nodiscard]] Failure read(const std::function<void()>& work);

  /// Deletes some expired rows, and sets `more` if the next sweep should follow at once.
  [[nodiscard]] Failure sweep(bool& more);
  /// Makes a test write, to see whether there is room for new publications.
  [[nodiscard]] Failure test_write();

  /// How many transactions have changed something, and so waited for the disk, since start-up.
  std::uint64_t commits() const { return commits_; }

 private:
  Failure attempt(bool writable, const std::function<void()>& work);
  void commit(bool changed);
  std::int64_t steady_ms() const;

  const Clock& clock_;
  const BrokerListener& listener_;
  const std::int64_t origin_ms_ = clock_.unix_millis() - steady_ms();

  // Until then, the subscribers from before the restart may still come back.
  const TimePoint empty_streams_kept_until_ = clock_.now() + kEmptyStreamTtl;

  NodeFile file_;
  Database& database_ = file_.database;
  const std::int64_t page_bytes_ = database_.integer("PRAGMA page_size");
  std::int64_t pages_ = database_.integer("PRAGMA page_count");
  Statement begin_read_{database_, "BEGIN"};
  // A reader in another process may hold the write lock for a moment, and only this form waits.
  Statement begin_write_{database_, "BEGIN IMMEDIATE"};
  Statement commit_{database_, "COMMIT"};

  Transaction transaction_;
  Epochs epochs_{database_};
  bool run_is_recorded_ = false;
  Streams streams_{database_, transaction_, epochs_};
  Maps maps_{database_, transaction_, epochs_};
  Records records_{database_, transaction_};

  int sweep_budget_ = kSweepBudget;
  std::uint64_t commits_ = 0;
};

}  // namespace gyre::sqlite
