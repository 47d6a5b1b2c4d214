// What only the memory store promises of maps: its limit, and what it forgets.

#include <memory>
#include <string>

#include <gtest/gtest.h>

#include "server/engine/map_series.hpp"
#include "server/engine/stream_rules.hpp"
#include "tests/server/engine/map_driver.hpp"
#include "tests/server/engine/memory/test_engine.hpp"

namespace gyre::testing {
namespace {

class MemoryMaps : public EngineFixture {
 protected:
  static constexpr std::size_t kLimit = std::size_t{1} << 20;

  MemoryMaps() : EngineFixture{std::make_unique<MemoryTestEngine>()} {}

  void wait(std::chrono::seconds time) {
    engine().advance_time(time);
    engine().expire_keys();
  }

  /// Writes new keys until one is refused, and returns how many were not.
  static std::size_t fill(const MapDriver& map) {
    std::size_t count = 0;
    while (count < kLimit && !map.refuses(std::to_string(count), std::string(1000, 'x'))) ++count;
    return count;
  }

  /// How many calls of expire() it takes to finish.
  int expiry_steps() {
    int steps = 1;
    while (store.expire()) ++steps;
    return steps;
  }

  MemoryMapStore& store = static_cast<MemoryTestEngine&>(engine()).maps();
};

TEST_F(MemoryMaps, LimitRefusesWritesThatNeedMoreAndDropsNothing) {
  store.limit_memory(kLimit);
  const MapDriver map{engine(), kPersistentMap};
  const std::size_t count = fill(map);
  EXPECT_GT(count, 500);
  EXPECT_LE(store.memory_bytes(), kLimit);
  EXPECT_TRUE((MapDriver{engine(), kEphemeralMap, "other"}.refuses("k", std::string(5000, 'x'))));

  store.limit_memory(kLimit / 2);
  wait(std::chrono::seconds{1});
  EXPECT_EQ(map.values().size(), count);
  EXPECT_FALSE(map.refuses("0", "1"));
  EXPECT_EQ(map.remove("1").suppressed, std::nullopt);

  map.clear();
  EXPECT_GT(fill(map), 250);
}

TEST_F(MemoryMaps, ChangesAndIdempotencyKeysCountUntilTheyExpire) {
  store.limit_memory(kLimit);
  MapDriver logged{engine(), kPersistentMap};
  logged.rules.stream_size = 1'000'000;
  for (std::size_t i = 0; !logged.refuses("k", "1"); ++i) ASSERT_LT(i, kLimit / 100);
  wait(std::chrono::hours{1});

  const MapDriver keyed{engine(), kEphemeralMap, "keyed"};
  std::size_t count = 0;
  for (; !keyed.refuses("k", "1", {.idempotency_key = std::to_string(count)}); ++count) {
    ASSERT_LT(count, kLimit / 32);
  }
  EXPECT_GT(count, 10'000);
  wait(keyed.rules.idempotency_ttl);
  EXPECT_LT(store.memory_bytes(), 8000);
}

TEST_F(MemoryMaps, ThoseThatWereOnlyReadLeaveRoomForWritesAndStayForSubscribers) {
  store.limit_memory(kLimit);
  const MapDriver watched{engine(), kPersistentMap};
  const proto::StreamPosition top = watched.state().top;
  for (int i = 0; i < 5000; ++i) MapDriver{engine(), kPersistentMap, std::to_string(i)}.state();
  EXPECT_GT(store.memory_bytes(), kLimit / 16);
  EXPECT_LT(store.memory_bytes(), kLimit / 4);

  wait(10 * kEmptyStreamTtl);
  EXPECT_LT(store.memory_bytes(), 2000);
  EXPECT_EQ(watched.state().top, top);
}

TEST_F(MemoryMaps, EmptyAndUnusedOnesAreForgotten) {
  const MapDriver ephemeral{engine(), kEphemeralMap, "ephemeral"};
  ephemeral.state();
  ephemeral.put("k", "1");
  ephemeral.remove("k");
  EXPECT_EQ(store.memory_bytes(), 0);

  const MapDriver persistent{engine(), kPersistentMap, "persistent"};
  persistent.put("k", "1", {.idempotency_key = "i", .version = 1, .version_epoch = "v"});
  persistent.remove("k");
  ephemeral.put("k", "1", {.idempotency_key = "i"});
  MapDriver{engine(), kRecoverableMap, "recoverable"}.put("k", "1");
  const std::uint64_t expired = map_series::expired_keys.value();
  for (int hour = 0; hour < 5; ++hour) wait(std::chrono::hours{1});
  EXPECT_EQ(store.memory_bytes(), 0);
  EXPECT_EQ(map_series::expired_keys.value() - expired, 2);
}

TEST_F(MemoryMaps, ALargeOneExpiresAndIsFreedInSteps) {
  const MapDriver map{engine(), kEphemeralMap};
  for (const bool is_cleared : {true, false}) {
    for (int i = 0; i < 5000; ++i) map.put(std::to_string(i), "1");
    is_cleared ? map.clear() : engine().advance_time(std::chrono::hours{1});
    EXPECT_GT(expiry_steps(), 10);
    EXPECT_EQ(store.memory_bytes(), 0);
  }
}

TEST_F(MemoryMaps, AChannelThatGetsAnotherModeStartsAgainWithAGap) {
  MapDriver{engine(), kEphemeralMap}.put("k", "1");
  EXPECT_EQ((MapDriver{engine(), kPersistentMap}.state().key_count), 0);
  EXPECT_EQ(events(2).back().kind, ChannelEvent::Kind::gap);
}

}  // namespace
}  // namespace gyre::testing
