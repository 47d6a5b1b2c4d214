// The files that the SQLite engine refuses, and its backups.

#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <string>

#include <gtest/gtest.h>

#include "server/engine/sqlite/backup.hpp"
#include "server/engine/sqlite/log_check.hpp"
#include "server/engine/sqlite/store.hpp"
#include "tests/server/engine/sqlite/fixture.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

class SqliteFile : public SqliteTest {
 protected:
  SqliteFile() { Node{disk}.store(); }

  /// Leaves the statements in the log, as a crash would.
  void execute_and_crash(const char* sql) {
    sqlite::Database database{disk->path()};
    database.checkpoint_on_close(false);
    database.execute("PRAGMA locking_mode = EXCLUSIVE");
    database.execute(sql);
  }

  void overwrite(const std::string& suffix, std::streamoff at, std::size_t count) {
    std::fstream{disk->path() + suffix}.seekp(at) << std::string(count, 'x');
  }

  void expect_refusal(const std::string& cause) {
    const auto before = files_with_data();
    try {
      const Node node{disk};
      ADD_FAILURE() << "it was opened";
    } catch (const std::runtime_error& error) {
      EXPECT_NE(std::string{error.what()}.find("history.db " + cause), std::string::npos)
          << error.what();
    }
    EXPECT_TRUE(files_with_data() == before);
  }

  std::map<std::string, std::string> files_with_data() const {
    auto all = files();
    all.erase("history.db-shm");
    return all;
  }

  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> all;
    for (const auto& file : fs::directory_iterator{disk->directory()}) {
      all[file.path().filename()] = contents_of(file);
    }
    return all;
  }
};

TEST_F(SqliteFile, IsAllThatACleanStopLeaves) { EXPECT_EQ(files().size(), 1); }

TEST_F(SqliteFile, CrashAtAnyWriteOfANewOneDoesNotStopTheNextStart) {
  static std::function<void()> before_write;
  const auto watched_write = +[](int descriptor, const void* bytes, std::size_t size, off_t at) {
    before_write();
    return ::pwrite(descriptor, bytes, size, at);
  };
  const auto write_with = [vfs = sqlite3_vfs_find(nullptr)](sqlite3_syscall_ptr call) {
    for (const char* name : {"pwrite", "pwrite64"}) vfs->xSetSystemCall(vfs, name, call);
  };

  std::vector<std::map<std::string, std::string>> remains;
  before_write = [&] { remains.push_back(files()); };
  fs::remove(disk->path());
  write_with(reinterpret_cast<sqlite3_syscall_ptr>(watched_write));
  EXPECT_NO_THROW(sqlite::Store(disk->path(), disk->clock, no_subscribers));
  write_with(nullptr);

  ASSERT_GT(remains.size(), 10);
  for (const auto& left : remains) {
    const Disk other;
    for (const auto& [name, bytes] : left) std::ofstream{other.directory() + '/' + name} << bytes;
    EXPECT_NO_THROW(sqlite::Store(other.path(), other.clock, no_subscribers));
  }
}

TEST_F(SqliteFile, NewerOneIsRefused) {
  execute("PRAGMA user_version = 4");
  expect_refusal("is from a newer Gyre: its schema has version 4");
  execute_and_crash("PRAGMA user_version = 5");
  expect_refusal("is from a newer Gyre: its schema has version 5");
}

TEST_F(SqliteFile, ForeignOneIsRefused) {
  fs::remove(disk->path());
  execute("PRAGMA journal_mode = WAL");
  execute_and_crash("CREATE TABLE orders (id)");
  expect_refusal("is another program's database");
  overwrite("", 0, 4);
  expect_refusal("is not an SQLite database");
}

TEST_F(SqliteFile, DamagedPageIsRefused) {
  execute_and_crash("DELETE FROM publications");
  overwrite("", 4096, 4096);
  expect_refusal("is damaged");
}

TEST_F(SqliteFile, TruncatedOneIsRefused) {
  fs::resize_file(disk->path(), 3 * 4096);
  expect_refusal("is damaged");
}

TEST_F(SqliteFile, MissingTableIsRefused) {
  execute_and_crash("DROP TABLE records");
  expect_refusal("is damaged (no such table: records)");
}

TEST_F(SqliteFile, StreamThatContradictsItselfIsRefused) {
  execute("UPDATE streams SET trimmed = top + 1");
  expect_refusal("is damaged (stream 1 contradicts itself)");
}

constexpr const char* kThreeCommits =
    "INSERT INTO records VALUES (x'01', x'', NULL);"
    "INSERT INTO records VALUES (x'02', x'', NULL);"
    "INSERT INTO records VALUES (x'03', x'', NULL);";

TEST_F(SqliteFile, LogWithDamageBeforeItsLastCommitIsRefused) {
  execute_and_crash(kThreeCommits);
  overwrite("-wal", 1000, 1);
  expect_refusal("is damaged (frame 1 of its -wal is bad, and commits follow it)");
}

TEST_F(SqliteFile, LogWhoseLastCommitIsTornIsReadUpToThere) {
  execute_and_crash(kThreeCommits);
  const std::uintmax_t commit_bytes = fs::file_size(disk->path() + "-wal") / 3;
  overwrite("-wal", static_cast<std::streamoff>(2 * commit_bytes + 1000), 1);
  EXPECT_EQ(Node{disk}.records().records.size(), 2);
}

TEST_F(SqliteFile, ChangeAnywhereInALogsEarlierCommitsIsFoundAndACutIsNot) {
  execute_and_crash(kThreeCommits);
  const std::string log = contents_of(disk->path() + "-wal");
  const auto is_damaged = [](const std::string& bytes) {
    std::istringstream stream{bytes};
    return sqlite::find_log_damage(stream).has_value();
  };
  for (std::size_t at = 0; at < log.size() / 3; at += at < 100 ? 1 : 97) {
    std::string changed = log;
    changed[at] ^= 1;
    EXPECT_TRUE(is_damaged(changed)) << at;
    EXPECT_FALSE(is_damaged(log.substr(0, 3 * at))) << at;
  }
  EXPECT_FALSE(is_damaged(std::string(log.size(), '\0')));
  EXPECT_TRUE(is_damaged(std::string(4096, '\0') + log.substr(4096)));
}

TEST_F(SqliteFile, LogThatSqliteWouldDropIsRefused) {
  execute_and_crash("DELETE FROM publications");
  overwrite("-wal", 0, 4);
  expect_refusal("is damaged (its -wal is not");
  fs::remove(disk->path());
  expect_refusal("is damaged (it is empty or missing");
}

class SqliteBackup : public SqliteFile {
 protected:
  void expect_failure(const std::string& cause) const {
    const auto before = files_with_data();
    try {
      sqlite::back_up(request);
      ADD_FAILURE() << "it was copied";
    } catch (const sqlite::Error& error) {
      EXPECT_NE(std::string{error.what()}.find(cause), std::string::npos) << error.what();
    }
    EXPECT_TRUE(files_with_data() == before);
  }

  sqlite::BackupRequest request{.source = disk->path(), .destination = disk->path() + ".copy"};
};

TEST_F(SqliteBackup, NodeCommitsDuringTheCopyWhichHasNoneOfThat) {
  constexpr std::uint64_t kBefore = 200;
  std::uint64_t top = 0;
  {
    Node node{disk};
    while (top < kBefore) top = node.store({.size = 1000, .ttl = 1h}).offset;
    request.is_cancelled = [&] {
      top = node.store({.size = 1000, .ttl = 1h}).offset;
      return false;
    };
    sqlite::back_up(request);
  }
  fs::rename(request.destination, disk->path());
  const HistoryPage page = Node{disk}.history();
  EXPECT_GE(page.top.offset, kBefore);
  EXPECT_GT(top, page.top.offset + 10);
  EXPECT_EQ(page.publications.size(), page.top.offset);
}

TEST_F(SqliteBackup, CancelledAtAnyPointLeavesNothing) {
  int checks = 0;
  request.is_cancelled = [&] { return ++checks < 0; };
  sqlite::back_up(request);
  fs::remove(request.destination);
  ASSERT_GT(checks, 3);
  for (int last = 1; last <= checks; ++last) {
    request.is_cancelled = [last, count = 0]() mutable { return ++count >= last; };
    expect_failure("the backup was interrupted");
  }
}

TEST_F(SqliteBackup, LeavesTheReservedSpaceToTheNode) {
  request.reserved_bytes = fs::space(disk->path()).capacity + 1;
  expect_failure("the backup would leave less than");
}

TEST_F(SqliteBackup, NeverReplacesAFileThatAppearsMeanwhile) {
  request.is_cancelled = [&] {
    std::ofstream{request.destination} << "other";
    return false;
  };
  EXPECT_THROW(sqlite::back_up(request), sqlite::Error);
  EXPECT_EQ(contents_of(request.destination), "other");
  EXPECT_EQ(files().size(), 2);
}

TEST_F(SqliteBackup, DamageIsReportedAndNotCopied) {
  execute("UPDATE streams SET trimmed = top + 1");
  expect_failure("history.db is damaged (stream 1 contradicts itself)");
  execute_and_crash(kThreeCommits);
  overwrite("-wal", 1000, 1);
  expect_failure("history.db is damaged (frame 1 of its -wal is bad");
}

}  // namespace
}  // namespace gyre::testing
