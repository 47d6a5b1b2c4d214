#include "server/auth/ban_file.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "server/engine/sqlite/database.hpp"
#include "server/runtime/log.hpp"

namespace gyre {
namespace {

namespace fs = std::filesystem;
using sqlite::Database;
using sqlite::Statement;

constexpr std::string_view kDefaultName = "gyre-bans.db";
constexpr std::int64_t kApplicationId = 0x47797242;  // "GyrB"
constexpr std::int64_t kFileVersion = 1;

// The file has a rollback journal and one row for each target. Any change is a new version.
//
// `id` grows with each write, so that a process can find what others have written.
// `kind` is 1 for a user, 2 for a token's `jti`, and 3 for a user's tokens, or with `channel` those
// for one channel. `subject` is that user or `jti`.
// `until`, `issued_before` and `kept_until` are Unix seconds. `until` is 0 for a lifted ban, and
// the row is deleted at `kept_until`. A write merges these and `decided_at_ms` with the stored row.
// `checksum` is the result of checksum_of().
constexpr const char* kSchema = R"sql(
PRAGMA application_id = 0x47797242;
PRAGMA user_version = 1;

CREATE TABLE bans (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind INTEGER NOT NULL, subject BLOB NOT NULL, channel BLOB NOT NULL,
  until INTEGER NOT NULL, issued_before INTEGER NOT NULL,
  decided_at_ms INTEGER NOT NULL, kept_until INTEGER NOT NULL, checksum INTEGER NOT NULL,
  UNIQUE (kind, subject, channel)
) STRICT;
CREATE INDEX bans_by_expiry ON bans (kept_until);
CREATE INDEX lifts_by_expiry ON bans (kept_until) WHERE until = 0;
)sql";

// A commit is the deletion of the journal, and only EXTRA makes that durable.
constexpr const char* kSettings = R"sql(
PRAGMA busy_timeout = 5000;
PRAGMA trusted_schema = OFF;
PRAGMA synchronous = EXTRA;
PRAGMA temp_store = MEMORY;
)sql";

sqlite::Error damage(std::string_view finding) {
  return sqlite::Error{std::string{finding}, SQLITE_CORRUPT};
}

// SQLite notices damage to its own structures, but not to the values in a row.
std::int64_t checksum_of(const Ban& ban) {
  const auto& [target, state] = ban;
  std::string text;
  for (const std::int64_t number : {std::int64_t{target.kind}, state.until, state.issued_before,
                                    state.decided_at_ms, state.kept_until}) {
    text += std::to_string(number) + ' ';
  }
  text += target.subject + ' ' + target.channel;
  return static_cast<std::int64_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

// From a row of `SELECT * FROM bans`.
Ban ban_in_row(const Statement::Rows& row) {
  Ban ban{{static_cast<std::uint32_t>(row.integer(1)), std::string{row.bytes(2)},
           std::string{row.bytes(3)}},
          {row.integer(4), row.integer(5), row.integer(6), row.integer(7)}};
  if (checksum_of(ban) != row.integer(8)) {
    throw damage("entry " + std::to_string(row.integer(0)) + " does not match its checksum");
  }
  return ban;
}

// Zero if there is no file.
std::uintmax_t size_of_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) return 0;
  // A server that may not even enter its working directory has kept nothing there.
  if (error && path == kDefaultName && ::access(".", X_OK) != 0) return 0;
  if (error) throw std::system_error{error};
  if (!fs::is_regular_file(status)) throw sqlite::Error{"it is not a regular file"};
  return fs::file_size(path);
}

Database connect_to(const fs::path& path) {
  // A write past RLIMIT_FSIZE is to fail like one to a full disk, and not to end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  Database database{fs::absolute(path)};  // SQLite could take a relative path for a URI.
  database.execute(kSettings);
  return database;
}

// False if nothing has been committed yet, as after a crash during the first write.
bool has_schema(Database& database) {
  const std::int64_t owner = database.integer("PRAGMA application_id");
  if (owner == 0 && database.integer("SELECT count(*) FROM sqlite_schema") == 0) return false;
  if (owner != kApplicationId) {
    throw sqlite::Error{"it is a database of something else; set bans.file to another path"};
  }
  const std::int64_t version = database.integer("PRAGMA user_version");
  if (version > kFileVersion) {
    throw sqlite::Error{"it is from a newer Gyre: its format has version " +
                        std::to_string(version) + ", and this one reads up to " +
                        std::to_string(kFileVersion) + "; run that release"};
  }
  if (version < 1) throw damage("its format has no version");
  return true;
}

// In a transaction that has only read so far. Nothing if the file holds no bans.
std::optional<Database> open_existing(const fs::path& path) {
  const std::uintmax_t size = size_of_file(path);
  if (size == 0) return std::nullopt;
  if (size == 1) throw damage("file is not a database");  // SQLite would take it for empty.
  Database database = connect_to(path);
  database.execute("BEGIN");
  if (!has_schema(database)) return std::nullopt;
  return database;
}

// SQLite would make the file readable by all. It gives the journal the file's mode.
void create_privately(const fs::path& path) {
  const int descriptor = ::open(fs::absolute(path).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) throw std::system_error{errno, std::generic_category()};
  ::close(descriptor);
}

// In a transaction that holds the write lock.
Database open_for_writing(const fs::path& path, std::int64_t max_bytes) {
  const bool is_new = size_of_file(path) == 0;
  if (is_new) create_privately(path);
  Database database = connect_to(path);
  if (is_new) database.execute("PRAGMA auto_vacuum = FULL");
  database.execute("BEGIN IMMEDIATE");
  if (!has_schema(database)) database.execute(kSchema);
  const std::int64_t max_pages = max_bytes / database.integer("PRAGMA page_size");
  database.execute(("PRAGMA max_page_count = " + std::to_string(max_pages)).c_str());
  return database;
}

// Runs `work`, and turns what it throws into a message for the operator.
template <class Work>
EngineResult<std::invoke_result_t<Work>> try_to(std::string_view verb, const fs::path& path,
                                                Work work) {
  std::string cause;
  try {
    return work();
  } catch (const sqlite::Error& error) {
    cause = error.what();
    // SQLITE_ERROR is a table or a column that is missing.
    if (const int code = error.code();
        code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
      cause = "it is damaged (" + cause + "); restore it, or move it away and send the bans again";
    } else if (code == SQLITE_CANTOPEN) {
      cause += "; give this user access to it, or set bans.file to another path";
    }
  } catch (const std::system_error& error) {
    cause = error.code().message();
  }
  std::error_code unresolved;
  const fs::path whole = fs::absolute(path, unresolved);
  return EngineError{"cannot " + std::string{verb} + ' ' + (unresolved ? path : whole).string() +
                     ": " + cause};
}

}  // namespace

std::optional<fs::path> choose_ban_file(const std::string& configured, bool engine_stores_bans) {
  std::error_code error;
  if (!configured.empty()) {
    const fs::path directory = fs::path{configured}.parent_path();
    if (!directory.empty() && !fs::exists(directory, error) && !error) {
      throw std::runtime_error{"bans.file: the directory " + directory.string() +
                               " does not exist; create it, or name another file"};
    }
    return configured;
  }
  if (const char* state = std::getenv("STATE_DIRECTORY"); state != nullptr && *state != '\0') {
    const std::string_view directories = state;
    return fs::path{directories.substr(0, directories.find(':'))} / kDefaultName;
  }
  if (!engine_stores_bans) return kDefaultName;
  if (fs::exists(kDefaultName, error)) {
    log::warn("the bans in the working directory are not read, because the engine stores its own",
              {{"remedy", "set bans.file: gyre-bans.db to add them, or delete that file"}});
  }
  return std::nullopt;
}

EngineResult<Done> BanFile::check() const {
  return try_to("read", path_, [&] {
    std::optional<Database> database = open_existing(path_);
    if (!database) return Done{};
    // SQLite would fill up a last page that has been cut short with zeros.
    const auto page_bytes = static_cast<std::uintmax_t>(database->integer("PRAGMA page_size"));
    if (size_of_file(path_) % page_bytes != 0) throw damage("it has been cut short");
    Statement integrity{*database, "PRAGMA integrity_check(1)"};
    if (Statement::Rows rows = integrity.query(); rows.next() && rows.bytes(0) != "ok") {
      const std::string_view finding = rows.bytes(0);
      throw damage(finding.substr(finding.rfind('\n') + 1));
    }
    return Done{};
  });
}

EngineResult<std::vector<Ban>> BanFile::read_new() {
  return try_to("read", path_, [&] {
    std::vector<Ban> bans;
    std::optional<Database> database = open_existing(path_);
    // Ids only grow, so a lower one means that the file has been removed or replaced.
    const std::int64_t top = database ? database->integer("SELECT seq FROM sqlite_sequence") : 0;
    if (top < last_read_id_) last_read_id_ = 0;
    if (!database) return bans;

    std::int64_t id = last_read_id_;
    Statement select{*database, "SELECT * FROM bans WHERE id > ? ORDER BY id LIMIT ?"};
    for (Statement::Rows rows = select.query(id, kPageSize); rows.next();) {
      bans.push_back(ban_in_row(rows));
      id = rows.integer(0);
    }
    last_read_id_ = id;
    return bans;
  });
}

EngineResult<Done> BanFile::write(std::span<const Ban> bans) const {
  return try_to("write", path_, [&] {
    Database database = open_for_writing(path_, max_bytes_);
    Statement find{database,
                   "SELECT * FROM bans "
                   "WHERE kind = ? AND subject = ? AND channel = ? AND kept_until > ?"};
    Statement put{database, "REPLACE INTO bans VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"};
    const std::int64_t now = clock_.unix_seconds();
    for (Ban ban : bans) {
      const auto& [kind, subject, channel] = ban.target;
      Ban::State& state = ban.state;
      if (Statement::Rows rows = find.query(kind, subject, channel, now); rows.next()) {
        const Ban::State stored = ban_in_row(rows).state;
        state = merge_ban_states(kind, stored, state);
        if (state == stored) continue;
      }
      put.run(kind, subject, channel, state.until, state.issued_before, state.decided_at_ms,
              state.kept_until, checksum_of(ban));
    }
    database.execute("COMMIT");
    return Done{};
  });
}

EngineResult<bool> BanFile::prune() const {
  return try_to("prune", path_, [&] {
    const std::int64_t now = clock_.unix_seconds();
    const bool crowded = std::cmp_greater(size_of_file(path_), max_bytes_ / 2);
    {
      // Most calls find nothing, and need no write lock for that.
      std::optional<Database> database = open_existing(path_);
      if (!database) return false;
      Statement expired{*database, "SELECT 1 FROM bans WHERE kept_until <= ?"};
      if (!crowded && !expired.query(now).next()) return false;
    }

    Database database = open_for_writing(path_, max_bytes_);
    const auto delete_where = [&](const std::string& condition, std::int64_t due) {
      Statement{database, "DELETE FROM bans WHERE id IN (SELECT id FROM bans WHERE " + condition +
                              " ORDER BY kept_until LIMIT ?)"}
          .run(due, kPageSize);
      return database.integer("SELECT changes()") > 0;
    };
    const bool deleted = delete_where("kept_until <= ?", now) ||
                         (crowded && delete_where("until = 0 AND kept_until > ?", now));
    database.execute("COMMIT");
    return deleted;
  });
}

}  // namespace gyre
