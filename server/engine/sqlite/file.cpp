#include "server/engine/sqlite/file.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "server/engine/sqlite/log_check.hpp"
#include "server/runtime/log.hpp"

namespace gyre::sqlite {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t kSchemaVersion = 3;

// The schema. Any change is a new version, with an upgrade, and every release must still open
// tests/server/engine/sqlite/version_*.sql. Strings are blobs, and times are Unix milliseconds.
//
// streams           A channel's position. `channel` is null if the stream has ended and another has
//                   its name. `epoch` is its first one: the run's tag, then the sum of the id and
//                   the channel's CRC-32. `top` is the newest offset. Publications are no longer
//                   served up to `trimmed`, and are deleted up to `swept`. `version` is the last
//                   one published, with its 64 bits read as signed. The publications expire at
//                   `publications_end` and the stream at `ends`; `due` is its next check for that.
//                   It was created in `first_run`, and last created or published to in `last_run`.
// publications      `position` is the offset, and `entry` the protocol's Publication in Protobuf.
// idempotency_keys  The epoch and offset that the first publish returned, kept until `ends`.
// records           Bans, encoded as in Redis. `expire_at` is in Unix seconds, or null for never.
// runs              Each start of the node, and the `tag` that it adds to epochs. `last_stream` is
//                   the highest stream id so far, and `last_forgotten` the highest of a stream that
//                   had publications and has ended.
// boundaries        A stream's newest offset before its first publication in that run.
// maps              A persistent map. Its id, epoch, runs and offsets are as a stream's, and it has
//                   boundaries too. `channel` is null once it is cleared. `keys` and `bytes` are
//                   sums over its entries. Its changes expire at `changes_end`. If it is empty, it
//                   may be dropped after `ends`.
// map_entries       The last write of each key: its offset, time and Publication, the key's
// version,
//                   and the `bytes` that count towards map.max_bytes.
// map_changes, map_idempotency_keys   As a stream's publications and idempotency keys.
constexpr const char* kVersion1 = R"sql(
PRAGMA application_id = 0x47797265;
PRAGMA user_version = 1;

CREATE TABLE streams (
  id INTEGER PRIMARY KEY, channel BLOB UNIQUE, epoch BLOB NOT NULL,
  top INTEGER NOT NULL, trimmed INTEGER NOT NULL, swept INTEGER NOT NULL,
  version INTEGER NOT NULL, version_epoch BLOB NOT NULL,
  publications_end INTEGER NOT NULL, ends INTEGER NOT NULL, due INTEGER NOT NULL
) STRICT;
CREATE INDEX streams_by_due ON streams (due);

CREATE TABLE publications (
  stream INTEGER NOT NULL, position INTEGER NOT NULL, entry BLOB NOT NULL,
  UNIQUE (stream, position)
) STRICT;

CREATE TABLE idempotency_keys (
  channel BLOB NOT NULL, key BLOB NOT NULL,
  epoch BLOB NOT NULL, position INTEGER NOT NULL, ends INTEGER NOT NULL,
  UNIQUE (channel, key)
) STRICT;
CREATE INDEX idempotency_keys_by_end ON idempotency_keys (ends);

CREATE TABLE records (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, expire_at INTEGER) STRICT;
CREATE INDEX records_by_expiry ON records (expire_at);
)sql";

constexpr const char* kVersion2 = R"sql(
PRAGMA user_version = 2;

ALTER TABLE streams ADD COLUMN first_run INTEGER NOT NULL DEFAULT 0;
ALTER TABLE streams ADD COLUMN last_run INTEGER NOT NULL DEFAULT 0;

CREATE TABLE runs (
  id INTEGER PRIMARY KEY, tag BLOB NOT NULL UNIQUE,
  last_stream INTEGER NOT NULL, last_forgotten INTEGER NOT NULL
) STRICT;

CREATE TABLE boundaries (
  stream INTEGER NOT NULL, run INTEGER NOT NULL, top INTEGER NOT NULL,
  PRIMARY KEY (stream, run)
) STRICT, WITHOUT ROWID;
)sql";

constexpr const char* kVersion3 = R"sql(
PRAGMA user_version = 3;

CREATE TABLE maps (
  id INTEGER PRIMARY KEY, channel BLOB UNIQUE, epoch BLOB NOT NULL,
  first_run INTEGER NOT NULL, last_run INTEGER NOT NULL,
  top INTEGER NOT NULL, trimmed INTEGER NOT NULL, swept INTEGER NOT NULL,
  keys INTEGER NOT NULL, bytes INTEGER NOT NULL,
  changes_end INTEGER NOT NULL, ends INTEGER NOT NULL, due INTEGER NOT NULL
) STRICT;
CREATE INDEX maps_by_due ON maps (due);

CREATE TABLE map_entries (
  map INTEGER NOT NULL, key BLOB NOT NULL, position INTEGER NOT NULL, time INTEGER NOT NULL,
  version INTEGER NOT NULL, version_epoch BLOB NOT NULL, bytes INTEGER NOT NULL,
  entry BLOB NOT NULL,
  UNIQUE (map, key)
) STRICT;

CREATE TABLE map_changes (
  map INTEGER NOT NULL, position INTEGER NOT NULL, time INTEGER NOT NULL, entry BLOB NOT NULL,
  UNIQUE (map, position)
) STRICT;

CREATE TABLE map_idempotency_keys (
  map INTEGER NOT NULL, key BLOB NOT NULL,
  epoch BLOB NOT NULL, position INTEGER NOT NULL, ends INTEGER NOT NULL,
  UNIQUE (map, key)
) STRICT;
CREATE INDEX map_idempotency_keys_by_end ON map_idempotency_keys (ends);
)sql";

// Each script upgrades the schema by one version. The first starts from an empty file.
constexpr std::array<const char*, kSchemaVersion> kUpgrades{kVersion1, kVersion2, kVersion3};

// The log's index is in a -shm file, through which a backup reads while the node writes.
constexpr const char* kSharedLocking = "PRAGMA locking_mode = NORMAL";
// The index is in memory, so this works on a full disk. No other process can read.
constexpr const char* kExclusiveLocking = "PRAGMA locking_mode = EXCLUSIVE";

constexpr const char* kConnectionSettings = R"sql(
PRAGMA busy_timeout = 2000;
PRAGMA trusted_schema = OFF;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = FAST;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -16384;
PRAGMA wal_autocheckpoint = 2048;
PRAGMA journal_size_limit = 16777216;
)sql";

constexpr int kGrowthBytes = 256 << 10;

// These come from SQLite's file format.
constexpr std::size_t kHeaderBytes = 100;
constexpr std::string_view kFileMagic = "SQLite format 3\0"sv;
constexpr std::size_t kFormatVersionAt = 18;
constexpr char kFormatWithoutLog = 1;
constexpr std::size_t kApplicationIdAt = 68;
constexpr std::string_view kApplicationId = "Gyre";

Error damaged(const std::string& how) {
  return Error{"is damaged (" + how + "); restore it, or move it and its -wal away to start empty"};
}

// Returns the first bytes of a file, and throws unless this process may write it.
std::string read_header(const std::string& path, int flags, const std::string& failure) {
  std::error_code unknown;
  if (std::filesystem::is_other(path, unknown)) throw Error{failure + ": it is not a regular file"};

  std::string header(kHeaderBytes, '\0');
  const Descriptor file{::open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0600)};
  const ssize_t count = file.is_open() ? ::pread(file.get(), header.data(), header.size(), 0) : -1;
  const int cause = errno;
  if (count >= 0) return header.erase(static_cast<std::size_t>(count));
  throw Error{
      failure + ": " +
      (cause == ENOENT ? "its directory does not exist" : std::generic_category().message(cause))};
}

// This runs before SQLite sees the files, because SQLite repairs what it opens: it would replay
// another program's journal, and delete a log that has no database.
void check_headers(const std::string& path, bool has_log) {
  const std::string log =
      has_log ? read_header(path + "-wal", 0, "has a -wal that cannot be used") : "";
  std::error_code missing;
  if (!log.empty() && (std::filesystem::is_empty(path, missing) || missing)) {
    throw damaged("it is empty or missing, and its -wal is not");
  }

  const std::string header = read_header(path, O_CREAT, "cannot be opened for writing");
  if (header.empty()) return;
  if (header.size() < kHeaderBytes || !header.starts_with(kFileMagic)) {
    throw Error{"is not an SQLite database, or is damaged; name another file"};
  }
  if (header.compare(kApplicationIdAt, kApplicationId.size(), kApplicationId) != 0) {
    throw Error{"is another program's database; name another file"};
  }
  // SQLite would write the log's pages over those of the copy.
  if (!log.empty() && header[kFormatVersionAt] == kFormatWithoutLog) {
    throw Error{"is a backup, and its -wal is from the file that it replaced; move the -wal away"};
  }
}

// No node may be writing the log.
void check_log(const std::string& path) {
  std::ifstream log{path, std::ios::binary};
  if (const auto damage = find_log_damage(log)) throw damaged(*damage);
  if (!log.is_open() || log.bad()) throw Error{"has a -wal that cannot be read"};
}

// A killed process may have written a commit without flushing it. SQLite would serve that commit,
// and a power cut could then take back an offset that clients have seen.
void flush_log(const std::string& path) {
  const Descriptor log{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  if (log.is_open() && ::fdatasync(log.get()) == 0) return;
  const int cause = errno;
  throw Error{"has a -wal that cannot be flushed: " + std::generic_category().message(cause)};
}

// Uses one transaction, so that a crash leaves either the old version or the new.
void upgrade(Database& database, std::int64_t from, std::int64_t to) {
  if (from == to) return;
  database.execute("BEGIN");
  for (; from < to; ++from) database.execute(kUpgrades.at(static_cast<std::size_t>(from)));
  database.execute("COMMIT");
}

void check_contents(Database& database) {
  const std::int64_t version = database.integer("PRAGMA user_version");
  if (version > kSchemaVersion) {
    throw Error{"is from a newer Gyre: its schema has version " + std::to_string(version) +
                ", and this one reads up to " + std::to_string(kSchemaVersion) +
                "; run that release, or name another file"};
  }
  if (version < 1) throw damaged("its schema has no version");

  Statement check{database, "PRAGMA quick_check(1)"};
  if (Statement::Rows rows = check.query(); rows.next() && rows.bytes(0) != "ok") {
    const std::string_view finding = rows.bytes(0);
    throw damaged(std::string{finding.substr(finding.rfind('\n') + 1)});
  }

  Database model{":memory:"};
  upgrade(model, 0, version);
  Statement tables{model,
                   "SELECT t.name, group_concat(c.name) FROM sqlite_schema t, "
                   "pragma_table_info(t.name) c GROUP BY t.name"};
  for (Statement::Rows rows = tables.query(); rows.next();) {
    // Preparing this throws unless the table has all its columns.
    const Statement select{
        database, "SELECT " + std::string{rows.bytes(1)} + " FROM " + std::string{rows.bytes(0)}};
  }

  const std::int64_t inconsistent_stream = database.integer(
      "SELECT id FROM streams WHERE swept > trimmed OR trimmed > top OR ends < publications_end");
  if (inconsistent_stream != 0) {
    throw damaged("stream " + std::to_string(inconsistent_stream) + " contradicts itself");
  }
  if (version < 3) return;
  const std::int64_t inconsistent_map = database.integer(
      "SELECT id FROM maps WHERE swept < 0 OR swept > trimmed OR trimmed > top OR "
      "(channel IS NOT NULL AND keys != (SELECT count(*) FROM map_entries WHERE map = maps.id))");
  if (inconsistent_map != 0) {
    throw damaged("map " + std::to_string(inconsistent_map) + " contradicts itself");
  }
}

// A node locks the file's first byte, which SQLite does not use for its own locks.
constexpr struct flock kNodeLock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};

Descriptor lock_out_other_nodes(const std::string& path) {
  Descriptor file{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  if (file.is_open() && ::fcntl(file.get(), F_OFD_SETLK, &kNodeLock) == 0) return file;
  const int cause = errno;
  throw Error{"cannot be locked: " + std::generic_category().message(cause),
              cause == EAGAIN ? SQLITE_BUSY : 0};
}

bool is_open_in_a_node(const std::string& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct flock lock = kNodeLock;
  return ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool log_exists(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(path + "-wal", unknown);
}

// A new file or a restored copy has no log, so an index beside it is that of the file which it has
// replaced. SQLite would use that index for as long as a reader has the old file open.
void remove_stale_index(const std::string& path) {
  std::error_code missing;
  if (!log_exists(path)) std::filesystem::remove(path + "-shm", missing);
}

// If the file is rejected, an existing log is left untouched, and one created here is deleted.
Database connect(const std::string& path, bool has_log, const char* locking) {
  // A write past RLIMIT_FSIZE should fail like one to a full disk, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  Database database{path};
  database.checkpoint_on_close(!has_log);
  database.execute(locking);
  database.execute(kConnectionSettings);
  return database;
}

Database open_checked(const std::string& path, const char* locking) {
  const bool has_log = log_exists(path);
  Database database = connect(path, has_log, locking);
  database.execute("BEGIN EXCLUSIVE; ROLLBACK");
  if (has_log) {
    check_log(path + "-wal");
    flush_log(path + "-wal");
  }
  // Create the schema before switching to WAL, so that the file's header has the application id.
  const bool is_new = database.integer("PRAGMA application_id") == 0;
  if (!is_new) check_contents(database);
  upgrade(database, is_new ? 0 : database.integer("PRAGMA user_version"), kSchemaVersion);
  // This comes after the schema, or a crash could leave a new file that has space but no header.
  database.grow_by(kGrowthBytes);
  // The first read after the switch creates the log's index.
  database.execute("PRAGMA journal_mode = WAL; PRAGMA user_version");
  database.checkpoint_on_close(true);
  return database;
}

bool may_be_full_disk(const Error& error) {
  const int code = error.code();
  return code == SQLITE_IOERR || code == SQLITE_FULL || code == SQLITE_CANTOPEN;
}

Database connect_shared_if_possible(const std::string& path, bool has_log) try {
  return connect(path, has_log, kSharedLocking);
} catch (const Error& error) {
  if (!may_be_full_disk(error)) throw;
  return connect(path, has_log, kExclusiveLocking);
}

Database open_shared_if_possible(const std::string& path) try {
  return open_checked(path, kSharedLocking);
} catch (const Error& error) {
  if (!may_be_full_disk(error)) throw;
  Database database = open_checked(path, kExclusiveLocking);
  log::warn("the history cannot be backed up while this node runs",
            {{"reason", "its -shm file cannot be written"}, {"error", error.what()}});
  return database;
}

// `if_locked` is the text for a lock that another process holds.
Error for_operator(const std::string& path, const Error& error,
                   const char* if_locked = "is locked") {
  const auto about_file = [&](const std::string& text) { return Error{path + ' ' + text}; };
  switch (error.code()) {
    case 0:
      return about_file(error.what());
    case SQLITE_BUSY:
      return about_file(if_locked);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:
      return about_file(damaged(error.what()).what());
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
      return about_file("cannot be used (" + std::string{error.what()} +
                        "); its directory must be writable too");
    default:
      return about_file("cannot be used: " + std::string{error.what()});
  }
}

}  // namespace

NodeFile open_file(const std::string& path) {
  const std::string name = resolve_path(path);
  try {
    check_headers(name, log_exists(name));
    Descriptor lock = lock_out_other_nodes(name);
    remove_stale_index(name);
    Database database = open_shared_if_possible(name);
    return {std::move(lock), std::move(database)};
  } catch (const Error& error) {
    throw for_operator(name, error,
                       "is open in another process; stop that, or give each node its own file");
  }
}

// Closing does this by itself only if no other process has the file open.
NodeFile::~NodeFile() { database.try_checkpoint(); }

Database open_for_backup(const std::string& path) {
  const std::string name = resolve_path(path);
  try {
    std::error_code error;
    if (std::filesystem::is_empty(name, error) || error == std::errc::no_such_file_or_directory) {
      throw Error{"is missing or empty; check engine.sqlite.path, and the working directory"};
    }
    const bool has_log = log_exists(name);
    // A node has made these checks at its start, and its log changes while it is being read.
    if (!is_open_in_a_node(name)) {
      check_headers(name, has_log);
      if (has_log) check_log(name + "-wal");
    }
    return connect_shared_if_possible(name, has_log);
  } catch (const Error& error) {
    throw for_operator(name, error,
                       "is locked by another program, or by a node that is of an older release or "
                       "started on a full disk; stop or restart that");
  }
}

void check_copy(Database& copy, const std::string& path) try {
  check_contents(copy);
} catch (const Error& error) {
  throw for_operator(path, error);
}

std::string resolve_path(const std::string& path) {
  std::error_code unresolved;
  const std::string resolved =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, unresolved), unresolved);
  return unresolved ? path : resolved;
}

}  // namespace gyre::sqlite
