// What only the SQLite engine promises: restarts, its queue, and older files.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/sqlite/committer.hpp"
#include "server/engine/sqlite/series.hpp"
#include "tests/server/engine/sqlite/fixture.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using Offsets = EngineDriver::Offsets;
using Payloads = EngineDriver::Payloads;
using Positions = Inbox<EngineResult<proto::StreamPosition>>;
using sqlite::Committer;
using sqlite::series::Cause;

std::uint64_t failed_calls(Cause cause) { return sqlite::series::failed_calls.value(cause); }

class SqliteEngineTest : public SqliteTest {
 protected:
  EngineCompletion<proto::StreamPosition> collect() {
    return [this](auto position) { positions.put(std::move(position)); };
  }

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

}  // namespace
}  // namespace gyre::testing
