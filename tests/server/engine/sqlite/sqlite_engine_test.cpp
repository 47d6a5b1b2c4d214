// What only the SQLite engine promises: restarts, its queue, its file's size, and files it refuses.

#include "server/engine/sqlite/sqlite_engine.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/event_codec.hpp"
#include "server/engine/sqlite/backup.hpp"
#include "server/engine/sqlite/committer.hpp"
#include "server/engine/sqlite/log_check.hpp"
#include "server/engine/sqlite/series.hpp"
#include "server/engine/sqlite/store.hpp"
#include "tests/server/engine/sqlite/test_engine.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using Offsets = EngineDriver::Offsets;
using Payloads = EngineDriver::Payloads;
using Positions = Inbox<EngineResult<proto::StreamPosition>>;
using sqlite::Committer;
using sqlite::series::Cause;

constexpr Retention kRetention = EngineDriver::kRetention;

struct NoSubscribers final : BrokerListener {
  void on_event(ChannelEvent /*event*/, Wakeups& /*wakeups*/) override {}
} const no_subscribers;

std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream{path, std::ios::binary}.rdbuf();
  return text.str();
}

std::uint64_t failed_calls(Cause cause) { return sqlite::series::failed_calls.value(cause); }

class Node : public EngineDriver {
 public:
  explicit Node(std::shared_ptr<Disk> disk)
      : EngineDriver{std::make_unique<SqliteTestEngine>(std::move(disk))} {}

  SqliteEngine& sqlite() { return static_cast<SqliteTestEngine&>(engine()).sqlite(); }

  bool continues(const proto::StreamPosition& position, auto... channel) {
    return history({.compare_with = position}, channel...).continues(position);
  }

  void put(const RecordStore::Record& record, RecordStore::IfPresent if_present) {
    outcome_of<Done>(
        [&](const auto& done) { sqlite().parts().records->put(record, if_present, done); });
  }

  RecordStore::Page records(std::string_view cursor = {}) {
    return outcome_of<RecordStore::Page>(
        [&](const auto& done) { sqlite().parts().records->read(cursor, done); });
  }

  /// Blocks the engine's thread, as a slow disk would, until the result is destroyed.
  [[nodiscard]] std::promise<void> stall() {
    std::promise<void> release;
    const auto stalled = std::make_shared<Inbox<Done>>();
    sqlite().drain([stalled, released = release.get_future().share()](Done done) {
      stalled->put(done);
      released.wait();
    });
    stalled->take(1);
    return release;
  }
};

class SqliteEngineTest : public ::testing::Test {
 protected:
  EngineCompletion<proto::StreamPosition> collect() {
    return [this](auto position) { positions.put(std::move(position)); };
  }

  void execute(const std::string& sql) {
    std::ofstream{disk->path(), std::ios::app}.close();
    sqlite::Database{disk->path()}.execute(sql.c_str());
  }

  std::shared_ptr<Disk> disk = std::make_shared<Disk>();
  Positions positions;
};

TEST_F(SqliteEngineTest, HistoryKeysVersionsAndAnEpochThatWasOnlyReadSurviveARestart) {
  const PublishOptions keyed{.retention = kRetention, .idempotency_key = "k"};
  const auto first = Node{disk}.publish({.data = "1", .version = 5}, keyed);
  const auto unused = Node{disk}.history({}, "unused").top;

  Node node{disk};
  EXPECT_TRUE(node.continues(unused, "unused"));
  EXPECT_EQ(node.publish({.data = "2"}, keyed), first);
  EXPECT_EQ(node.publish({.data = "3", .version = 5}, {.retention = kRetention}).offset, 1);
  EXPECT_EQ(node.delivered(), Payloads{});
  EXPECT_EQ(node.store().offset, 2);
  EXPECT_TRUE(node.continues(first));
  EXPECT_EQ(*node.history().publications.at(0)->data, "1");
  EXPECT_EQ(fs::status(disk->path() + "-wal").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(SqliteEngineTest, LifetimesRunOnWhileTheNodeIsDown) {
  const auto top = Node{disk}.store();
  disk->clock.advance(kRetention.ttl - 1ms);
  EXPECT_EQ(Node::offsets_in(Node{disk}.history()), Offsets{1});
  disk->clock.advance(1ms);
  const HistoryPage page = Node{disk}.history();
  EXPECT_TRUE(Node{disk}.continues(top));
  EXPECT_EQ(Node::offsets_in(page), Offsets{});
  disk->clock.advance(kRetention.meta_ttl + kRetention.meta_ttl / 16);
  EXPECT_FALSE(Node{disk}.continues({0, top.epoch}));
}

TEST_F(SqliteEngineTest, AnEmptyStreamThatHasGoneIsContinuedAfterARestartButNotByAnOlderCopy) {
  const std::string copy = disk->directory() + "/copy.db";
  Node{disk}.history({}, "other");
  fs::copy_file(disk->path(), copy);
  proto::StreamPosition left;
  {
    Node node{disk};
    left = node.history({}, "away").top;
    node.engine().await_expiry("away", kEmptyStreamTtl);
  }
  const HistoryPage page = Node{disk}.history({.since = left}, "away");
  EXPECT_FALSE(page.top.epoch.starts_with(left.epoch));
  EXPECT_TRUE(page.continues(left));

  fs::copy_file(copy, disk->path(), fs::copy_options::overwrite_existing);
  EXPECT_FALSE(Node{disk}.history({.since = left}, "away").continues(left));
}

TEST_F(SqliteEngineTest, RecordsAreReplacedOrKeptExpireAndComeInPages) {
  using enum RecordStore::IfPresent;
  const std::int64_t soon = disk->clock.unix_seconds() + 10;
  {
    Node node{disk};
    node.put({"a", "1"}, keep);
    node.put({"a", "2"}, replace);
    node.put({"a", "3"}, keep);
    node.put({"b", "1", soon - 10}, keep);
    node.put({"b", "2", soon}, keep);
    for (int i = 0; i < 1000; ++i) {
      node.sqlite().parts().records->put({"c" + std::to_string(i), "", soon}, keep, ignore_result);
    }
  }
  Node node{disk};
  const RecordStore::Page page = node.records();
  EXPECT_EQ(page.records.at(0).value + page.records.at(1).value, "22");
  EXPECT_EQ(page.records.size() + node.records(page.next).records.size(), 1002);
  node.engine().advance_time(10s);
  EXPECT_EQ(node.records().records.size(), 1);
}

TEST_F(SqliteEngineTest, CallsThatWaitShareOneCommitAndReadsNeedNone) {
  Node node{disk};
  {
    const auto stalled = node.stall();
    for (int i = 0; i < 100; ++i)
      node.broker().publish("a", {}, {.retention = kRetention}, collect());
  }
  EXPECT_EQ(positions.take(100).back()->offset, 100);
  node.engine().advance_time(1min);
  node.history({.limit = -1}, "a");
  EXPECT_EQ(node.sqlite().counts().commits, 1);
}

TEST_F(SqliteEngineTest, OnlyEventsBehindAStoredOneOfTheirChannelWaitForTheDisk) {
  Node node{disk};
  {
    const auto stalled = node.stall();
    node.broker().publish("a", {.data = "1"}, {.retention = kRetention}, ignore_result);
    node.broker().publish("a", {.data = "2"}, {}, ignore_result);
    node.broker().publish_join_or_leave(ChannelEvent::Kind::leave, "a", {});
    const std::size_t waiting = node.sqlite().counts().waiting_bytes;
    node.publish({.data = "3"}, {.idempotency_key = "k"}, "b");
    EXPECT_EQ(Node::payloads_of(node.events(1)), Payloads{"3"});
    EXPECT_EQ(node.sqlite().counts().waiting_bytes, waiting);
  }
  const auto seen = node.events(3);
  EXPECT_EQ(*seen[0].publication->data + *seen[1].publication->data, "12");
  EXPECT_EQ(seen[2].kind, ChannelEvent::Kind::leave);
}

TEST_F(SqliteEngineTest, FullQueueRefusesAtOnceAndSkipsNoOffset) {
  Node node{disk};
  std::size_t accepted = 0;
  {
    const auto stalled = node.stall();
    const proto::Publication large{.data = std::string(1 << 20, 'x')};
    for (; node.sqlite().counts().waiting_bytes < Committer::max_waiting_bytes(); ++accepted) {
      node.broker().publish("a", large, {.retention = kRetention}, collect());
    }
    const auto refusals = failed_calls(Cause::line_full);
    node.broker().publish("a", {}, {.retention = kRetention}, collect());
    EXPECT_EQ(positions.take(1).at(0).error().kind, EngineError::Kind::failure);
    EXPECT_EQ(failed_calls(Cause::line_full), refusals + 1);
  }
  EXPECT_EQ(positions.take(accepted).back()->offset, accepted);
  EXPECT_EQ(node.store(kRetention, "a").offset, accepted + 1);
}

TEST_F(SqliteEngineTest, StalledDiskIsUnhealthyUntilItAnswers) {
  Node node{disk};
  {
    const auto stalled = node.stall();
    disk->clock.advance(Committer::kStallTime);
    EXPECT_FALSE(node.sqlite().unhealthy_reason());
    disk->clock.advance(1ms);
    EXPECT_EQ(node.sqlite().unhealthy_reason(), "the disk has not answered for 5 s");
    const auto refusals = failed_calls(Cause::stalled);
    EXPECT_THROW(node.store(), std::runtime_error);
    EXPECT_EQ(failed_calls(Cause::stalled), refusals + 1);
    EXPECT_EQ(node.delivered(), Payloads{});
  }
  node.engine().advance_time(0s);
  EXPECT_EQ(node.store().offset, 1);
}

TEST_F(SqliteEngineTest, StepOfASequenceFailsAfterAnEarlierOneHas) {
  Node node{disk};
  const auto sequence = std::make_shared<PublishSequence>("id");
  const auto step = [&](std::size_t predecessors) {
    return PublishOptions{.retention = kRetention, .step = {sequence, predecessors}};
  };
  EXPECT_EQ(node.publish({}, step(0)).offset, 1);
  {
    const auto stalled = node.stall();
    disk->clock.advance(Committer::kStallTime + 1ms);
    EXPECT_THROW(node.publish({}, step(1)), std::runtime_error);
  }
  node.engine().advance_time(0s);
  EXPECT_EQ(node.publish({}, step(1)).offset, 2);
  EXPECT_THROW(node.publish({}, step(3)), std::runtime_error);
  EXPECT_EQ(node.store().offset, 3);
}

TEST_F(SqliteEngineTest, FileOfVersion1IsUpgraded) {
  execute(contents_of(GYRE_SQLITE_SAMPLES "/version_1.sql"));
  Node node{disk};
  const HistoryPage page = node.history();
  ASSERT_EQ(Node::offsets_in(page), (Offsets{41, 42}));
  EXPECT_EQ(
      *page.publications[1],
      (proto::Publication{.data = "2", .info = {{"ann"}}, .offset = 42, .tags = {{"a", "b"}}}));
  EXPECT_EQ(node.publish({}, {.retention = kRetention, .idempotency_key = "k"}).offset, 41);
  EXPECT_EQ(node.publish({.version = 7}, {.retention = kRetention, .version_epoch = "v"}).offset,
            42);
  EXPECT_EQ(node.store().offset, 43);
  EXPECT_EQ(Node::offsets_in(node.history({.limit = -1, .since = {{41, "abcdEFGH"}}})),
            (Offsets{42, 43}));
  EXPECT_FALSE(node.continues({43, "abcdEFGH"}));
  EXPECT_EQ(node.records().records.at(0).key, "bans-complete");
}

TEST_F(SqliteEngineTest, AnOlderCopyContinuesOnlyTheOffsetsThatItHolds) {
  const std::string copy = disk->path() + ".copy";
  const auto first = Node{disk}.store();
  proto::StreamPosition copied;
  proto::StreamPosition lost;
  {
    Node node{disk};
    copied = node.store();
    fs::copy_file(disk->path(), copy);
    fs::copy_file(disk->path() + "-wal", copy + "-wal");
    lost = node.store();
  }
  const auto lost_run = Node{disk}.store();
  fs::rename(copy, disk->path());
  fs::rename(copy + "-wal", disk->path() + "-wal");

  for (int start = 0; start < 2; ++start) {
    Node node{disk};
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(node.continues(first));
      EXPECT_TRUE(node.continues(copied));
      EXPECT_FALSE(node.continues(lost));
      EXPECT_FALSE(node.continues(lost_run));
      EXPECT_EQ(Node::offsets_in(node.history({.limit = -1, .since = lost})), Offsets{});
      EXPECT_TRUE(node.history({.since = lost, .reverse = true}).continues(lost));
      node.store();
    }
  }
}

class SqliteStore : public SqliteEngineTest {
 protected:
  sqlite::Store open_store() const { return {disk->path(), disk->clock, no_subscribers}; }

  static void fill(auto&& store, const std::string& channel, int count, Retention retention) {
    const std::string entry = encode_entry({.data = std::string(500, 'x')}, false, 0);
    const auto failure = store.write([&] {
      for (int i = 0; i < count; ++i) {
        store.streams().publish(channel, entry, 0, {retention, false, std::to_string(i)});
      }
    });
    EXPECT_EQ(failure, std::nullopt);
  }

  /// Returns how many steps that took.
  static int sweep(auto&& store) {
    int steps = 0;
    for (bool more = true; more; ++steps) EXPECT_EQ(store.sweep(more), std::nullopt);
    return steps;
  }

  std::int64_t rows_in(const std::string& table) {
    return sqlite::Database{disk->path()}.integer(("SELECT count(*) FROM " + table).c_str());
  }
};

TEST_F(SqliteStore, ManyStartsLeaveFewBoundariesAndContinueNoMoreOffsetsThanBefore) {
  constexpr std::size_t kStarts = sqlite::Epochs::kMaxBoundaries + 3;
  std::vector<proto::StreamPosition> tops;
  while (tops.size() < kStarts) {
    sqlite::Store store = open_store();
    const auto publish = [&] {
      tops.push_back(store.streams().publish("a", "", 0, {.retention = kRetention}).position);
    };
    ASSERT_EQ(store.write(publish), std::nullopt);
  }
  EXPECT_EQ(rows_in("boundaries"), sqlite::Epochs::kMaxBoundaries);
  {
    Node node{disk};
    for (const auto& [offset, epoch] : tops) {
      EXPECT_EQ(node.continues({offset, epoch}, "a"), offset == 1 || offset > 3) << offset;
      EXPECT_FALSE(node.continues({offset + 1, epoch}, "a")) << offset;
    }
  }
  disk->clock.advance(std::chrono::days{40});
  sweep(open_store());
  EXPECT_EQ(rows_in("boundaries"), 0);
}

TEST_F(SqliteStore, HistorySizeBoundsTheRows) {
  fill(open_store(), "a", 500, kRetention);
  EXPECT_EQ(rows_in("publications"), kRetention.size);
}

TEST_F(SqliteStore, WhatExpiresGoesInStepsAndItsRoomIsUsedAgain) {
  constexpr int kCount = 2 * sqlite::Store::kSweepBudget + 1;
  std::vector<std::uintmax_t> sizes;
  for (const char* channel : {"a", "b", "c"}) {
    {
      sqlite::Store store = open_store();
      fill(store, channel, kCount, {.size = kCount, .ttl = 1h, .meta_ttl = 2h});
      disk->clock.advance(3h);
      EXPECT_EQ(sweep(store), 3);
    }
    EXPECT_EQ(rows_in("publications") + rows_in("streams") + rows_in("idempotency_keys"), 0);
    sizes.push_back(fs::file_size(disk->path()));
  }
  EXPECT_EQ(sizes.back(), sizes.front());
}

TEST_F(SqliteStore, LargeRowsOfEachTableExpireInStepsOfSoManyBytes) {
  const std::string large(sqlite::DeleteBudget::kBytes / 2, 'x');
  const auto steps_for = [&](const std::function<void(sqlite::Store&, const std::string&)>& add) {
    sqlite::Store store = open_store();
    for (const char* name : {"a", "b", "c"}) {
      EXPECT_EQ(store.write([&] { add(store, name); }), std::nullopt);
    }
    disk->clock.advance(3h);
    return sweep(store);
  };

  EXPECT_EQ(2, steps_for([&](sqlite::Store& store, const std::string& name) {
              store.streams().publish(name, large, 0, {.retention = kRetention});
            }));
  EXPECT_EQ(2, steps_for([&](sqlite::Store& store, const std::string& name) {
              store.streams().publish(name, "", 0, {kRetention, false, large});
            }));
  EXPECT_EQ(2, steps_for([&](sqlite::Store& store, const std::string& name) {
              store.records().put({name, large, 1}, RecordStore::IfPresent::replace);
            }));
  EXPECT_EQ(rows_in("publications") + rows_in("idempotency_keys") + rows_in("records"), 0);
}

TEST_F(SqliteStore, SmallPublicationsLeaveMostOfTheLargeOnesThatTheyDropToTheSweep) {
  const std::string large(sqlite::DeleteBudget::kBytes / 2, 'x');
  {
    sqlite::Store store = open_store();
    for (const std::string& entry : {large, std::string{}}) {
      const auto failure = store.write([&] {
        for (const char* channel : {"a", "b", "c", "d"}) {
          store.streams().publish(channel, entry, 0, {.retention = {.size = 1, .ttl = 1h}});
        }
      });
      ASSERT_EQ(failure, std::nullopt);
    }
  }
  EXPECT_EQ(rows_in("publications"), 6);
  sweep(open_store());
  EXPECT_EQ(rows_in("publications"), 4);
}

TEST_F(SqliteStore, SteadyPublishingGrowsNeitherTheFileNorItsLog) {
  sqlite::Store store = open_store();
  const std::string entry = encode_entry({.data = std::string(100'000, 'x')}, false, 0);
  const PublishOptions options{.retention = {.size = 10, .ttl = 1h}};
  for (int commit = 0; commit < 30; ++commit) {  // 30 MB in all.
    const auto failure = store.write([&] {
      for (int i = 0; i < 10; ++i) store.streams().publish("a", entry, 0, options);
    });
    ASSERT_EQ(failure, std::nullopt);
  }
  EXPECT_LT(fs::file_size(disk->path()), 3 << 20);
  EXPECT_LT(fs::file_size(disk->path() + "-wal"), 10 << 20);
}

TEST_F(SqliteStore, StreamThatEndedUnsweptLeavesItsSuccessorAlone) {
  {
    sqlite::Store store = open_store();
    fill(store, "a", 5, kRetention);
    disk->clock.advance(3h);
    fill(store, "a", 2, kRetention);
    sweep(store);
  }
  EXPECT_EQ(rows_in("streams"), 1);
  EXPECT_EQ(rows_in("publications"), 2);
  EXPECT_EQ(Node::offsets_in(Node{disk}.history({.limit = -1}, "a")), (Offsets{1, 2}));
}

TEST_F(SqliteStore, TransactionThatFailsLeavesNoTraceInTheNext) {
  sqlite::Store store = open_store();
  fill(store, "a", 2, kRetention);
  const auto publish = [&] {
    return store.streams().publish("a", "", 0, {.retention = kRetention}).position.offset;
  };
  const auto failure = store.write([&] {
    publish();
    throw sqlite::Error{"no room"};
  });
  EXPECT_EQ(failure, "no room");
  EXPECT_EQ(store.write([&] { EXPECT_EQ(publish(), 3); }), std::nullopt);
}

TEST_F(SqliteStore, SettingTheClockExpiresNothing) {
  struct SetClock final : Clock {
    TimePoint now() const override { return {}; }
    std::int64_t unix_millis() const override { return date_ms; }

    std::int64_t date_ms = ManualClock::kStartUnixSeconds * 1000;
  } clock;
  {
    sqlite::Store store{disk->path(), clock, no_subscribers};
    fill(store, "a", 2, kRetention);
    clock.date_ms *= 2;
    sweep(store);
  }
  EXPECT_EQ(rows_in("publications"), 2);
}

class SqliteFile : public SqliteEngineTest {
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
