#include "server/auth/ban_file.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <thread>

#include <gtest/gtest.h>

#include "server/auth/ban_store.hpp"
#include "server/engine/sqlite/database.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::int64_t kNow = testing::ManualClock::kStartUnixSeconds;

Ban block(std::string user, std::int64_t until = Ban::kForever) {
  return {{Ban::user, std::move(user)}, {until, 0, 1, until}};
}

Ban lift(std::string user) { return {{Ban::user, std::move(user)}, {0, 0, 2, kNow + 1000}}; }

std::vector<Ban> many(std::size_t count, const auto& make) {
  std::vector<Ban> bans;
  while (bans.size() < count) bans.push_back(make(std::to_string(bans.size())));
  return bans;
}

struct BanFileTest : ::testing::Test {
  ~BanFileTest() override { fs::remove_all(directory); }

  static fs::path make_directory() {
    std::string pattern = fs::temp_directory_path() / "gyre-bans-XXXXXX";
    return ::mkdtemp(pattern.data());
  }

  bool write(const std::vector<Ban>& bans) { return file.write(bans).has_value(); }

  // What a process that starts now would find.
  EngineResult<std::vector<Ban>> load() {
    BanFile fresh{path, loops.clock};
    if (const auto checked = fresh.check(); !checked) return checked.error();
    std::vector<Ban> all;
    for (;;) {
      const auto page = fresh.read_new();
      if (!page) return page.error();
      if (page->empty()) return all;
      all.insert(all.end(), page->begin(), page->end());
    }
  }

  std::string bytes() const {
    std::ifstream in{path, std::ios::binary};
    return {std::istreambuf_iterator<char>{in}, {}};
  }
  void set_bytes(const std::string& content) { std::ofstream{path, std::ios::binary} << content; }

  testing::ManualLoops loops;
  const fs::path directory = make_directory();
  const fs::path path = directory / "bans.db";
  BanFile file{path, loops.clock};
};

TEST_F(BanFileTest, ReadsVersionOneAsDocumented) {
  set_bytes("");
  sqlite::Database{path}.execute(R"sql(
    PRAGMA application_id = 0x47797242;
    PRAGMA user_version = 1;
    CREATE TABLE bans (
      id INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER, subject BLOB, channel BLOB, until INTEGER,
      issued_before INTEGER, decided_at_ms INTEGER, kept_until INTEGER, checksum INTEGER,
      UNIQUE (kind, subject, channel));
    INSERT INTO bans VALUES (1, 3, CAST('ann' AS BLOB), CAST('news' AS BLOB),
                             1900000000, 5, 6, 1900000001, 3949653436);
  )sql");

  const auto bans = load();
  ASSERT_TRUE(bans) << bans.error().message;
  EXPECT_EQ(bans->at(0).target, (Ban::Target{Ban::tokens_of_user, "ann", "news"}));
  EXPECT_EQ(bans->at(0).state, (Ban::State{1'900'000'000, 5, 6, 1'900'000'001}));
}

TEST_F(BanFileTest, KeepsAnyBytesOfASubject) {
  const std::string user{"a\0'\xff\n", 5};
  ASSERT_TRUE(write({block(user)}));
  EXPECT_EQ(load()->at(0).target.subject, user);
}

TEST_F(BanFileTest, AnOlderDecisionDoesNotReplaceALaterOne) {
  ASSERT_TRUE(write({block("bob"), lift("ann")}));
  ASSERT_TRUE(write({block("ann")}));
  EXPECT_EQ(load()->at(1).state.until, 0);
}

TEST_F(BanFileTest, ReadsEachChangeOnceAlsoAfterTheFileWasRemoved) {
  ASSERT_TRUE(write({block("ann"), block("bob")}));
  EXPECT_EQ(file.read_new()->size(), 2U);
  ASSERT_TRUE(write({lift("bob")}));
  EXPECT_EQ(file.read_new()->at(0).state.until, 0);
  EXPECT_TRUE(file.read_new()->empty());

  fs::remove(path);
  ASSERT_TRUE(write({block("cy")}));
  EXPECT_EQ(file.read_new()->at(0).target.subject, "cy");
}

TEST_F(BanFileTest, ShedsWhatHasExpiredAndShrinks) {
  ASSERT_TRUE(write({block("ann")}));
  const auto small = fs::file_size(path);
  ASSERT_TRUE(write(many(1500, [](const std::string& user) { return block(user, kNow + 5); })));
  ASSERT_GT(fs::file_size(path), small);

  loops.clock.advance(4s);
  EXPECT_FALSE(*file.prune());
  loops.clock.advance(1s);
  while (*file.prune()) {
  }

  EXPECT_EQ(load()->size(), 1U);
  EXPECT_EQ(fs::file_size(path), small);
}

TEST_F(BanFileTest, IsBoundedAndLiftsGiveWayToBans) {
  constexpr std::int64_t kLimit = 256 << 10;
  const BanFile bounded{path, loops.clock, kLimit};
  const std::vector<Ban> large{block(std::string(55'000, 'x'))};
  ASSERT_TRUE(write({block("ann")}));
  for (std::size_t count = 200; fs::file_size(path) < kLimit * 2 / 3; count += 200) {
    ASSERT_TRUE(bounded.write(many(count, lift)));
  }

  const auto refused = bounded.write(large);
  ASSERT_FALSE(refused);
  EXPECT_TRUE(refused.error().message.ends_with("full")) << refused.error().message;
  EXPECT_LE(fs::file_size(path), std::uintmax_t{kLimit});

  while (*bounded.prune()) {
  }
  EXPECT_TRUE(bounded.write(large));
  EXPECT_EQ(load()->at(0).target.subject, "ann");
}

TEST_F(BanFileTest, NoChangedByteOfAnEntryAndNoTruncationGoesUnnoticed) {
  ASSERT_TRUE(write({block("mallory", kNow + 5)}));
  const std::string good = bytes();
  const auto expect_refused = [&](const std::string& content) {
    set_bytes(content);
    const auto loaded = load();
    ASSERT_FALSE(loaded);
    EXPECT_NE(loaded.error().message.find("is damaged"), std::string::npos);
    EXPECT_EQ(bytes(), content);
  };

  // The subject, and the two times of four bytes each that follow it in its row.
  for (std::size_t i = 0; i < 7 + 4 + 4; ++i) {
    std::string changed = good;
    changed.at(good.find("mallory") + i) ^= 1;
    expect_refused(changed);
  }
  for (std::size_t size = 1; size < good.size(); size += 1021) expect_refused(good.substr(0, size));
}

TEST_F(BanFileTest, AWriteThatACrashCutOffIsUndone) {
  ASSERT_TRUE(write(many(500, [](const std::string& user) { return block(user); })));
  const std::string committed = bytes();
  const fs::path journal = path.string() + "-journal";
  std::string half_written;
  {
    // With so small a cache, SQLite changes the file before it commits.
    sqlite::Database writer{path};
    writer.execute("PRAGMA cache_size = 1; BEGIN; UPDATE bans SET until = 0");
    fs::copy_file(journal, directory / "kept");
    half_written = bytes();
  }
  ASSERT_NE(half_written, committed);
  set_bytes(half_written);
  fs::rename(directory / "kept", journal);

  EXPECT_EQ(load()->size(), 500U);
  EXPECT_EQ(bytes(), committed);
}

TEST_F(BanFileTest, WritersThatCreateItAtOnceAllSucceed) {
  {
    std::vector<std::jthread> writers;
    for (const char* user : {"ann", "bob", "cy", "di"}) {
      writers.emplace_back([this, user] { EXPECT_TRUE(write({block(user)})); });
    }
  }
  EXPECT_EQ(load()->size(), 4U);
}

TEST_F(BanFileTest, LeavesAnotherDatabaseAlone) {
  set_bytes("");
  sqlite::Database{path}.execute("CREATE TABLE other (value)");
  const std::string before = bytes();

  EXPECT_NE(load().error().message.find("something else"), std::string::npos);
  EXPECT_FALSE(write({block("ann")}));
  EXPECT_EQ(bytes(), before);
}

struct BanStoreTest : BanFileTest {
  BanStoreTest() {
    EXPECT_TRUE(finish(store.load([](const std::vector<Ban>&) {})));
  }

  // Takes turns, with the clock standing still, until the worker has done its part.
  template <class Awaitable>
  auto finish(Awaitable call) -> decltype(call.await_resume()) {
    for (; !call.await_ready(); std::this_thread::yield()) loops.settle();
    return call.await_resume();
  }

  void decide(const Ban& ban) {
    bans.merge(ban);
    store.save(ban);
  }

  const Loop::Scope scope{loops[0]};
  Bans bans{loops.clock};
  BanStore store{loops[0], bans, path};
};

TEST_F(BanStoreTest, MoreBansThanMayWaitAreAllWritten) {
  decide(block("first"));
  for (std::size_t i = 0; i < BanStore::kMaxUnwritten; ++i) store.save(block("same"));

  ASSERT_TRUE(finish(store.flush()));
  EXPECT_EQ(load()->size(), 2U);
}

TEST_F(BanStoreTest, AfterAFailureTheWholeListIsWrittenInPages) {
  fs::create_directory(path);
  for (const Ban& ban :
       many(BanFile::kPageSize + 1, [](const auto& user) { return block(user); })) {
    decide(ban);
  }
  ASSERT_FALSE(finish(store.flush()));

  fs::remove(path);
  ASSERT_TRUE(finish(store.flush()));
  EXPECT_EQ(load()->size(), BanFile::kPageSize + 1);
}

TEST_F(BanStoreTest, AWriteThatHangsFailsItsCallerInTimeAndEndsLater) {
  ASSERT_TRUE(write({block("ann")}));
  sqlite::Database other{path};
  other.execute("BEGIN EXCLUSIVE");
  decide(block("bob"));
  auto flushing = store.flush();

  loops.pass(BanStore::kFlushTimeout - 1ms);
  EXPECT_FALSE(flushing.await_ready());
  loops.pass(1ms);
  ASSERT_TRUE(flushing.await_ready());
  EXPECT_FALSE(flushing.await_resume());

  other.roll_back();
  finish(store.drain());
  EXPECT_EQ(load()->size(), 2U);
}

}  // namespace
}  // namespace gyre
