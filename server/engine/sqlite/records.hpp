#pragma once

#include <string_view>

#include "server/engine/remote.hpp"
#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/sweep.hpp"
#include "server/engine/sqlite/transaction.hpp"

namespace gyre::sqlite {

/// The table behind RecordStore. Every call may throw an Error.
///
/// Threads: one at a time. Ownership: borrows its arguments.
class Records {
 public:
  Records(Database& database, const Transaction& transaction)
      : database_{database}, transaction_{transaction} {}

  void put(const RecordStore::Record& record, RecordStore::IfPresent if_present);
  RecordStore::Page read(std::string_view cursor);

  /// Deletes some expired records. Returns true if there may be more.
  bool sweep(DeleteBudget budget) { return expired_.sweep(transaction_.date_seconds, budget); }

 private:
  Database& database_;
  const Transaction& transaction_;
  Statement put_{database_,
                 "INSERT INTO records VALUES (?1, ?2, nullif(?3, 0)) ON CONFLICT (key) DO UPDATE "
                 "SET value = ?2, expire_at = nullif(?3, 0) WHERE ?4 OR expire_at <= ?5"};
  Statement read_{database_,
                  "SELECT key, value, expire_at FROM records "
                  "WHERE key > ? AND (expire_at IS NULL OR expire_at > ?) ORDER BY key LIMIT ?"};
  ExpiredRows expired_{database_, "records", "expire_at", "length(key) + length(value)"};
};

}  // namespace gyre::sqlite
