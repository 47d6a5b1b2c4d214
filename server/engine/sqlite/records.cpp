#include "server/engine/sqlite/records.hpp"

#include <cstddef>
#include <string>

namespace gyre::sqlite {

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

}  // namespace gyre::sqlite
