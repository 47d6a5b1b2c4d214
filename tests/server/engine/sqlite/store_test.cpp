// What keeps the SQLite engine's file from growing: its sweep, and its bounds on rows.

#include "server/engine/sqlite/store.hpp"

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "server/engine/event_codec.hpp"
#include "tests/server/engine/sqlite/fixture.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using Offsets = EngineDriver::Offsets;

class SqliteStore : public SqliteTest {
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

}  // namespace
}  // namespace gyre::testing
