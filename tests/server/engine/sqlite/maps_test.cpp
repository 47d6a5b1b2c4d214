// What the SQLite engine promises of maps beyond the contract: restarts, older files and sweeping.

#include <filesystem>
#include <future>
#include <memory>
#include <string>

#include <gtest/gtest.h>

#include "server/engine/sqlite/backup.hpp"
#include "server/engine/sqlite/store.hpp"
#include "tests/server/engine/map_driver.hpp"
#include "tests/server/engine/sqlite/fixture.hpp"

namespace gyre::testing {
namespace {

class MapNode : public EngineDriver {
 public:
  explicit MapNode(std::shared_ptr<Disk> disk)
      : EngineDriver{std::make_unique<SqliteTestEngine>(std::move(disk))} {}

  bool continues(const proto::StreamPosition& position) const {
    return map.changes({.since = position.offset, .since_epoch = position.epoch})
        .continues(position.epoch);
  }

  const MapDriver map{engine(), kPersistentMap};
};

class SqliteMaps : public SqliteTest, protected BrokerListener {
 protected:
  using Values = MapDriver::Values;

  void on_event(ChannelEvent /*event*/, Wakeups& /*wakeups*/) override {}
  bool has_subscribers(std::string_view channel) const override { return channel == "watched"; }

  void create_from(const std::string& sample) const {
    execute(contents_of(GYRE_SQLITE_SAMPLES "/" + sample));
  }

  std::int64_t rows_in(const std::string& table) const {
    return sqlite::Database{disk->path()}.integer(("SELECT count(*) FROM " + table).c_str());
  }

  /// Returns how many steps that took.
  static int sweep(sqlite::Store& store) {
    int steps = 0;
    for (bool more = true; more; ++steps) EXPECT_EQ(store.sweep(more), std::nullopt);
    return steps;
  }
};

TEST_F(SqliteMaps, OnlyPersistentOnesSurviveARestartWithVersionsChangesAndIdempotencyKeys) {
  MapWriteResult first;
  {
    MapNode node{disk};
    first = node.map.put("a", "1", {.idempotency_key = "once", .version = 5});
    node.map.put("b", "2");
    node.map.remove("b");
    MapDriver{node.engine(), kRecoverableMap, "lobby"}.put("a", "1");
  }
  MapNode node{disk};
  EXPECT_EQ(node.map.values(), (Values{{"a", "1"}}));
  EXPECT_EQ(node.map.offsets(), (MapDriver::Offsets{1, 2, 3}));
  EXPECT_EQ(node.map.put("c", "3", {.idempotency_key = "once"}).position, first.position);
  EXPECT_EQ(node.map.put("a", "4", {.version = 5}).suppressed, MapSuppression::version);
  EXPECT_TRUE(node.continues(first.position));
  EXPECT_EQ((MapDriver{node.engine(), kRecoverableMap, "lobby"}.values()), Values{});

  const proto::StreamPosition next = node.map.put("d", "5").position;
  EXPECT_EQ(next.offset, 4);
  EXPECT_NE(next.epoch, first.position.epoch);
  EXPECT_EQ(node.events(1).front().publication->epoch, next.epoch);
}

TEST_F(SqliteMaps, AClearSurvivesARestart) {
  const proto::StreamPosition before = MapNode{disk}.map.put("a", "1").position;
  MapNode{disk}.map.clear();
  const MapNode node{disk};
  EXPECT_EQ(node.map.values(), Values{});
  node.map.put("b", "2");
  EXPECT_FALSE(node.continues(before));
}

TEST_F(SqliteMaps, AChangeIsNeitherAnsweredNorDeliveredBeforeItsCommitNorOvertakenByAJoin) {
  MapNode node{disk};
  SqliteEngine& engine = static_cast<SqliteTestEngine&>(node.engine()).sqlite();
  Inbox<std::int64_t> rows_when_answered;
  {
    std::promise<void> stall;
    engine.drain([released = stall.get_future().share()](Done) { released.wait(); });
    node.engine().maps().write(
        node.map.channel, {.data = "1", .key = "a"}, kPersistentMap, {},
        [&](const auto&) { rows_when_answered.put(rows_in("map_entries")); });
    node.broker().publish_join_or_leave(ChannelEvent::Kind::join, node.map.channel, {});
    EXPECT_EQ(node.events(0).size(), 0);
  }
  EXPECT_EQ(rows_when_answered.take(1).front(), 1);
  EXPECT_EQ(node.events(2).back().kind, ChannelEvent::Kind::join);
}

TEST_F(SqliteMaps, ARestoredBackupContinuesOnlyTheOffsetsThatItHolds) {
  const std::string copy = disk->path() + ".copy";
  const proto::StreamPosition first = MapNode{disk}.map.put("a", "1").position;
  proto::StreamPosition copied;
  proto::StreamPosition lost;
  {
    const MapNode node{disk};
    copied = node.map.put("b", "2").position;
    sqlite::back_up({disk->path(), copy});
    lost = node.map.put("c", "3").position;
  }
  const proto::StreamPosition lost_run = MapNode{disk}.map.put("d", "4").position;
  std::filesystem::rename(copy, disk->path());
  EXPECT_EQ(MapNode{disk}.map.values(), (Values{{"a", "1"}, {"b", "2"}}));

  for (int start = 0; start < 2; ++start) {
    const MapNode node{disk};
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(node.continues(first));
      EXPECT_TRUE(node.continues(copied));
      EXPECT_FALSE(node.continues(lost));
      EXPECT_FALSE(node.continues(lost_run));
      node.map.put("other", "5");
    }
  }
}

TEST_F(SqliteMaps, AFileOfEachOlderVersionGainsThemAndKeepsItsHistory) {
  for (const auto& [sample, epoch] :
       {std::pair{"version_1.sql", "abcdEFGH"}, {"version_2.sql", "firstRun500406609"}}) {
    SCOPED_TRACE(sample);
    std::filesystem::remove(disk->path());
    create_from(sample);
    MapNode{disk}.map.put("a", "1");

    MapNode node{disk};
    EXPECT_EQ(node.map.values(), (Values{{"a", "1"}}));
    EXPECT_EQ(MapNode::offsets_in(node.history({.limit = -1, .since = {{41, epoch}}})),
              MapNode::Offsets{42});
    EXPECT_FALSE(node.continues({0, epoch}));
    EXPECT_EQ(node.store().offset, 43);
  }
}

TEST_F(SqliteMaps, ADamagedEntryFailsReadsUntilItIsRemoved) {
  MapNode{disk}.map.put("a", "1");
  execute("UPDATE map_entries SET entry = x'ff'");
  MapNode node{disk};
  EXPECT_THROW(node.map.values(), std::runtime_error);
  node.map.remove("a");
  EXPECT_EQ(node.map.values(), Values{});
}

TEST_F(SqliteMaps, AFileThatHasLostAnEntryIsRefused) {
  MapNode{disk}.map.put("a", "1");
  execute("DELETE FROM map_entries");
  EXPECT_THROW(MapNode{disk}, std::runtime_error);
}

TEST_F(SqliteMaps, ALargeOneIsClearedAtOnceAndDeletedInSteps) {
  constexpr int kKeys = 2 * sqlite::Store::kSweepBudget;
  sqlite::Store store{disk->path(), disk->clock, *this};
  const auto fill = [&] {
    for (int i = 0; i < kKeys; ++i) {
      ASSERT_TRUE(store.maps().write("large", {.key = std::to_string(i)}, 0, kPersistentMap, {}));
    }
  };
  ASSERT_EQ(store.write(fill), std::nullopt);
  EXPECT_EQ(rows_in("map_changes"), kPersistentMap.stream_size);
  ASSERT_EQ(store.write([&] { store.maps().clear("large"); }), std::nullopt);
  EXPECT_EQ(rows_in("map_entries"), kKeys);

  EXPECT_GT(sweep(store), 2);
  for (const char* table : {"maps", "map_entries", "map_changes"}) EXPECT_EQ(rows_in(table), 0);
}

TEST_F(SqliteMaps, OnlyThoseWithKeysOrSubscribersStay) {
  sqlite::Store store{disk->path(), disk->clock, *this};
  const auto use = [&] {
    sqlite::Maps& maps = store.maps();
    for (const char* channel : {"read", "watched"})
      ASSERT_TRUE(maps.read(channel, MapStateQuery{}));
    for (const char* channel : {"emptied", "kept"}) {
      ASSERT_TRUE(maps.write(channel, {.key = "k"}, 0, kPersistentMap, {.idempotency_key = "i"}));
    }
    ASSERT_TRUE(maps.write("emptied", {.removed = true, .key = "k"}, 0, kPersistentMap, {}));
  };
  ASSERT_EQ(store.write(use), std::nullopt);

  disk->clock.advance(kEmptyStreamTtl);
  sweep(store);
  EXPECT_EQ(rows_in("maps"), 3);
  EXPECT_EQ(rows_in("map_changes"), 3);

  disk->clock.advance(kPersistentMap.stream_ttl);
  sweep(store);
  EXPECT_EQ(rows_in("maps WHERE CAST(channel AS TEXT) IN ('kept', 'watched')"), 2);
  EXPECT_EQ(rows_in("maps"), 2);
  EXPECT_EQ(rows_in("map_changes") + rows_in("map_idempotency_keys"), 0);
}

}  // namespace
}  // namespace gyre::testing
