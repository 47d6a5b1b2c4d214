#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "server/engine/sqlite/database.hpp"

namespace gyre::sqlite {

/// How much a sweep may still delete. SQLite reads every page of a row to free it, so bytes cost
/// time just as rows do. The last row may exceed the budget.
struct DeleteBudget {
  static constexpr std::int64_t kBytes = std::int64_t{4} << 20;

  bool is_spent() const { return rows <= 0 || bytes <= 0; }

  void spend_row(std::int64_t row_bytes) {
    --rows;
    bytes -= row_bytes;
  }

  std::int64_t rows = 0;
  std::int64_t bytes = kBytes;
};

/// Whether a channel's empty stream or map must be kept. `of_earlier_run` says that this run has
/// neither created nor changed it.
using IsInUse = std::function<bool(std::string_view channel, bool of_earlier_run)>;

/// Deletes the expired rows of one table. Every call may throw an Error.
///
/// Threads: one at a time. Ownership: borrows the database.
class ExpiredRows {
 public:
  /// `end` is the indexed column with the expiry time, and `bytes` an expression for a row's size.
  ExpiredRows(Database& database, const std::string& table, const std::string& end,
              const std::string& bytes);

  /// Returns true if there may be more.
  bool sweep(std::int64_t now, DeleteBudget budget);

 private:
  Statement find_;
  Statement delete_;
};

}  // namespace gyre::sqlite
