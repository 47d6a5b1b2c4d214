#pragma once

#include <cstdint>
#include <string>

#include "server/engine/sqlite/database.hpp"

namespace gyre::sqlite {

/// How much may still be deleted. SQLite reads every page of a row to free it, so bytes take time
/// as rows do. The last row may overdraw them.
struct Budget {
  static constexpr std::int64_t kBytes = std::int64_t{4} << 20;

  bool is_spent() const { return rows <= 0 || bytes <= 0; }

  void spend_row(std::int64_t row_bytes) {
    --rows;
    bytes -= row_bytes;
  }

  std::int64_t rows = 0;
  std::int64_t bytes = kBytes;
};

/// Deletes the rows of one table whose time has come. Every call may throw an Error.
///
/// Threads: one at a time. Ownership: borrows the database.
class ExpiredRows {
 public:
  /// `end` is an indexed column, and `bytes` an expression for about a row's size.
  ExpiredRows(Database& database, const std::string& table, const std::string& end,
              const std::string& bytes);

  /// True if there may be more.
  bool sweep(std::int64_t now, Budget budget);

 private:
  Statement find_;
  Statement delete_;
};

}  // namespace gyre::sqlite
