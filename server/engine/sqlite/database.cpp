#include "server/engine/sqlite/database.hpp"

#include <sqlite3.h>

#include <cstddef>
#include <system_error>

namespace gyre::sqlite {
namespace {

void check_result(sqlite3* database, int code) {
  if (code == SQLITE_OK) return;
  std::string message = sqlite3_errmsg(database);
  const int cause = sqlite3_system_errno(database);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    message += ": " + std::generic_category().message(cause);
  }
  throw Error{message, code};
}

}  // namespace

Database::Database(const std::string& path) : handle_{nullptr, sqlite3_close_v2} {
  // Memory statistics cost SQLite a lock for each allocation. If SQLite is already initialized,
  // this does nothing.
  [[maybe_unused]] static const int uncounted = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check_result(handle, code);
}

void Database::execute(const char* sql) {
  check_result(handle_.get(), sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Database::integer(const char* sql) {
  Statement statement{*this, sql};
  Statement::Rows rows = statement.query();
  return rows.next() ? rows.integer(0) : 0;
}

void Database::checkpoint_on_close(bool enabled) {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

void Database::try_checkpoint() noexcept { sqlite3_wal_checkpoint(handle_.get(), nullptr); }

void Database::roll_back() noexcept {
  if (sqlite3_get_autocommit(handle_.get()) != 0) return;
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::interrupt_when(std::function<bool()>* condition) {
  constexpr int kInstructions = 50;
  const auto ask = [](void* asked) {
    return (*static_cast<std::function<bool()>*>(asked))() ? 1 : 0;
  };
  sqlite3_progress_handler(handle_.get(), condition != nullptr ? kInstructions : 0, ask, condition);
}

void Database::grow_by(int bytes) {
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_CHUNK_SIZE, &bytes);
}

void Database::reserve(std::int64_t bytes) {
  sqlite3_int64 size = bytes;
  const int code = sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_SIZE_HINT, &size);
  if (code == SQLITE_OK) return;
  throw Error{"the file cannot grow: the disk is full, or a limit is reached", SQLITE_FULL};
}

std::int64_t Database::total_changes() const { return sqlite3_total_changes64(handle_.get()); }

Statement::Rows::~Rows() { sqlite3_reset(handle_); }

bool Statement::Rows::next() {
  const int code = sqlite3_step(handle_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) check_result(sqlite3_db_handle(handle_), code);
  return code == SQLITE_ROW;
}

std::int64_t Statement::Rows::integer(int column) const {
  return sqlite3_column_int64(handle_, column);
}

std::string_view Statement::Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle_, column))};
}

Statement::Statement(Database& database, std::string_view sql)
    : handle_{nullptr, sqlite3_finalize} {
  sqlite3* owner = database.handle_.get();
  sqlite3_stmt* handle = nullptr;
  check_result(
      owner, sqlite3_prepare_v2(owner, sql.data(), static_cast<int>(sql.size()), &handle, nullptr));
  handle_.reset(handle);
}

void Statement::bind(int index, std::string_view bytes) {
  const char* data = bytes.empty() ? "" : bytes.data();  // A null pointer would bind NULL.
  check_result(sqlite3_db_handle(handle_.get()),
               sqlite3_bind_blob64(handle_.get(), index, data, bytes.size(), SQLITE_STATIC));
}

void Statement::bind(int index, std::int64_t number) {
  check_result(sqlite3_db_handle(handle_.get()), sqlite3_bind_int64(handle_.get(), index, number));
}

}  // namespace gyre::sqlite
