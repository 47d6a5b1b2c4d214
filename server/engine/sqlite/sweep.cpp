#include "server/engine/sqlite/sweep.hpp"

#include <vector>

namespace gyre::sqlite {

ExpiredRows::ExpiredRows(Database& database, const std::string& table, const std::string& end,
                         const std::string& bytes)
    : find_{database, "SELECT rowid, " + bytes + " FROM " + table + " WHERE " + end + " <= ?"},
      delete_{database, "DELETE FROM " + table + " WHERE rowid = ?"} {}

bool ExpiredRows::sweep(std::int64_t now, DeleteBudget budget) {
  std::vector<std::int64_t> expired;
  for (auto rows = find_.query(now); !budget.is_spent() && rows.next();) {
    expired.push_back(rows.integer(0));
    budget.spend_row(rows.integer(1));
  }
  for (const std::int64_t row : expired) delete_.run(row);
  return budget.is_spent();
}

}  // namespace gyre::sqlite
