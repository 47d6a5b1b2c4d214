#include "server/engine/sqlite/records.hpp"

#include <cstddef>
#include <string>

namespace gyre::sqlite {

Records::Records(Database& database, const Transaction& transaction)
    : transaction_{transaction},
      put_{database,
           "INSERT INTO records VALUES (?1, ?2, nullif(?3, 0)) ON CONFLICT (key) DO UPDATE "
           "SET value = ?2, expire_at = nullif(?3, 0) WHERE ?4 OR expire_at <= ?5"},
      read_{database,
            "SELECT key, value, expire_at FROM records "
            "WHERE key > ? AND (expire_at IS NULL OR expire_at > ?) ORDER BY key LIMIT ?"},
      expired_{database, "records", "expire_at", "length(key) + length(value)"} {}

void Records::put(const RecordStore::Record& record, RecordStore::IfPresent if_present) {
  transaction_.require_writable();
  put_.run(record.key, record.value, record.expire_at,
           if_present == RecordStore::IfPresent::replace, transaction_.date_seconds);
}

RecordStore::Page Records::read(std::string_view cursor) {
  constexpr std::size_t kPageSize = 1000;
  RecordStore::Page page;
  for (auto rows = read_.query(cursor, transaction_.date_seconds, kPageSize); rows.next();) {
    page.records.push_back(
        {std::string{rows.bytes(0)}, std::string{rows.bytes(1)}, rows.integer(2)});
  }
  if (page.records.size() == kPageSize) page.next = page.records.back().key;
  return page;
}

bool Records::sweep(DeleteBudget budget) {
  return expired_.sweep(transaction_.date_seconds, budget);
}

}  // namespace gyre::sqlite
