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
  Records(Database& database, const Transaction& transaction);

  void put(const RecordStore::Record& record, RecordStore::IfPresent if_present);
  RecordStore::Page read(std::string_view cursor);

  /// Deletes some expired records. Returns true if there may be more.
  bool sweep(DeleteBudget budget);

 private:
  const Transaction& transaction_;
  Statement put_;
  Statement read_;
  ExpiredRows expired_;
};

}  // namespace gyre::sqlite
