// What the memory engine drops at its limit, and that it always shows.

#include <cstddef>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/memory_test_engine.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class HistoryLimit : public EngineFixture {
 protected:
  HistoryLimit() : EngineFixture{std::make_unique<MemoryTestEngine>()} {}

  MemoryBroker& memory() { return static_cast<MemoryTestEngine&>(engine()).broker(); }

  proto::StreamPosition store_large(std::string_view channel) {
    return publish({.data = std::string(10'000, '1')}, {.retention = kKept}, channel);
  }

  proto::StreamPosition store_later(std::string_view channel) {
    engine().let_pass(1s);
    return store_large(channel);
  }

  Offsets kept(std::string_view channel) { return offsets_in(history({.limit = -1}, channel)); }
};

TEST_F(HistoryLimit, TheStalestStreamLosesItsOldestAndKeepsItsPosition) {
  store_later("busy");
  store_later("quiet");
  const proto::StreamPosition top = store_later("quiet");
  store_later("busy");

  memory().limit_history(memory().history_bytes());
  memory().expire();
  EXPECT_EQ(kept("quiet"), (Offsets{1, 2}));
  EXPECT_EQ(memory().take_eviction_count(), 0);

  memory().limit_history(memory().history_bytes() - 1);
  memory().expire();
  EXPECT_EQ(kept("quiet"), Offsets{2});
  store_later("busy");
  EXPECT_EQ(kept("quiet"), Offsets{});
  EXPECT_EQ(history({}, "quiet").top, top);
  EXPECT_EQ(kept("busy"), (Offsets{1, 2, 3}));
  EXPECT_EQ(memory().take_eviction_count(), 2);
}

TEST_F(HistoryLimit, APublicationAboveItIsDeliveredAndNotKept) {
  memory().limit_history(5000);
  EXPECT_EQ(store_large(kChannel).offset, 1);
  EXPECT_EQ(announced().size(), 1);
  EXPECT_EQ(kept(kChannel), Offsets{});
  EXPECT_EQ(store().offset, 2);
  EXPECT_EQ(kept(kChannel), Offsets{2});
}

TEST_F(HistoryLimit, EmptyStreamsTakeHalfAtMostAndComeBackWithANewEpoch) {
  memory().limit_history(100'000);
  const std::string forgotten = history({}, "forgotten").top.epoch;
  const proto::StreamPosition watched = history({}, "watched").top;
  for (int i = 0; i < 1000; ++i) {
    engine().let_pass(1s);
    history({}, "watched");
    history({}, std::to_string(i));
    ASSERT_LE(memory().history_bytes(), 100'000);
  }
  for (int i = 0; i < 4; ++i) store_later("busy");

  EXPECT_EQ(kept("busy"), (Offsets{1, 2, 3, 4}));
  EXPECT_EQ(history({}, "watched").top, watched);
  EXPECT_NE(history({}, "forgotten").top.epoch, forgotten);
}

TEST_F(HistoryLimit, EveryWayOutOfHistoryIsCounted) {
  for (int i = 0; i < 12; ++i) store_later("overwritten");
  store({.size = 2, .ttl = 1h, .meta_ttl = 2h}, "overwritten");
  store_later("removed");
  remove_history("removed");
  store_later("read late");
  engine().let_pass(1h);
  history({}, "read late");
  EXPECT_GT(memory().history_bytes(), 10'000);

  engine().let_pass(2h);
  while (memory().expire()) continue;
  EXPECT_EQ(memory().history_bytes(), 0);
}

TEST_F(HistoryLimit, HoldsWithPublishersOnManyThreads) {
  memory().limit_history(200'000);
  {
    std::vector<std::jthread> publishers(4);
    for (std::jthread& publisher : publishers) {
      publisher = std::jthread{[this] {
        for (int i = 0; i < 500; ++i) store_large(std::to_string(i));
      }};
    }
  }
  while (memory().expire()) continue;
  EXPECT_LE(memory().history_bytes(), 200'000);
  EXPECT_GT(memory().history_bytes(), 100'000);
}

}  // namespace
}  // namespace gyre::testing
