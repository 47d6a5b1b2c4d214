// What the memory engine evicts at its limit, and that clients can always detect it.

#include <memory>
#include <string>

#include <gtest/gtest.h>

#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/memory/test_engine.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class HistoryLimit : public EngineFixture {
 protected:
  HistoryLimit() : EngineFixture{std::make_unique<MemoryTestEngine>()} {}

  MemoryBroker& memory() { return static_cast<MemoryTestEngine&>(engine()).broker(); }

  proto::StreamPosition store_large(std::string_view channel) {
    return publish({.data = std::string(10'000, '1')}, {.retention = kRetention}, channel);
  }

  proto::StreamPosition store_later(std::string_view channel) {
    engine().advance_time(1s);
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
  EXPECT_EQ(delivered().size(), 1);
  EXPECT_EQ(kept(kChannel), Offsets{});
  EXPECT_EQ(store().offset, 2);
  EXPECT_EQ(kept(kChannel), Offsets{2});
}

TEST_F(HistoryLimit, EmptyStreamsTakeHalfAtMostAndComeBackWithANewEpoch) {
  memory().limit_history(100'000);
  const std::string forgotten = history({}, "forgotten").top.epoch;
  const proto::StreamPosition watched = history({}, "watched").top;
  for (int i = 0; i < 1000; ++i) {
    engine().advance_time(1s);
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
  engine().advance_time(1h);
  history({}, "read late");
  EXPECT_GT(memory().history_bytes(), 10'000);

  engine().advance_time(2h);
  while (memory().expire()) continue;
  EXPECT_EQ(memory().history_bytes(), 0);
}

TEST_F(HistoryLimit, ASharedPayloadCountsOnceUntilItsLastPublicationGoes) {
  memory().limit_history(300'000);
  store_later("unrelated");
  const proto::Publication broadcast{.data = std::string(100'000, '1'),
                                     .tags = {{"large", std::string(50'000, '2')}}};
  for (int i = 0; i < 100; ++i) publish(broadcast, {.retention = kRetention}, std::to_string(i));
  EXPECT_EQ(kept("unrelated"), Offsets{1});
  EXPECT_EQ(memory().take_eviction_count(), 0);
  EXPECT_EQ(history({.limit = 1}, "99").publications.at(0)->data->data(), broadcast.data->data());

  for (int i = 0; i < 99; ++i) remove_history(std::to_string(i));
  while (memory().expire()) continue;
  EXPECT_GT(memory().history_bytes(), 150'000);
  remove_history("99");
  while (memory().expire()) continue;
  EXPECT_LT(memory().history_bytes(), 60'000);
}

TEST_F(HistoryLimit, EvictionGoesOnUntilASharedPayloadIsReallyFreed) {
  const proto::Publication broadcast{.data = std::string(100'000, '1')};
  for (int i = 0; i < 20; ++i) publish(broadcast, {.retention = kRetention}, std::to_string(i));
  store_later("newer");
  memory().limit_history(memory().history_bytes());

  store_later("newer");
  EXPECT_EQ(memory().take_eviction_count(), 20);
  EXPECT_EQ(kept("newer"), (Offsets{1, 2}));
  EXPECT_LT(memory().history_bytes(), 40'000);
}

TEST_F(HistoryLimit, KeysAndHistoryEachKeepTheirHalfAndNoKeyIsForgottenEarly) {
  memory().limit_history(128'000);
  for (int i = 0; i < 20; ++i) store_later("filler " + std::to_string(i));
  const auto with_key = [this](int number, Retention retention = {}) {
    const PublishOptions options{.retention = retention,
                                 .idempotency_key = std::string(500, 'k') + std::to_string(number)};
    return result_of<proto::StreamPosition>(
        [&](const auto& done) { broker().publish(kChannel, {.data = "1"}, options, done); });
  };

  const proto::StreamPosition first = *with_key(0, kRetention);
  for (int i = 1; i < 1000; ++i) ASSERT_TRUE(with_key(i)) << i;
  const auto refused = with_key(1000, kRetention);
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, EngineError::Kind::full);
  EXPECT_EQ(history().top, first);

  for (int i = 0; i < 5; ++i) store_later("busy");
  EXPECT_EQ(kept("busy").size(), 5);
  EXPECT_LE(memory().history_bytes(), 128'000);

  memory().limit_history(20'000);
  while (memory().expire()) continue;
  EXPECT_EQ(*with_key(0, kRetention), first);
  EXPECT_EQ(delivered().size(), 20 + 1000 + 5);

  engine().await_expiry(kChannel, 5min);
  EXPECT_TRUE(with_key(1000));
}

TEST_F(HistoryLimit, AnEmptyStreamWithSubscribersIsNotEvicted) {
  memory().limit_history(10'000);
  const proto::StreamPosition watched = history().top;
  for (int i = 0; i < 100; ++i) {
    engine().advance_time(1s);
    history({}, std::to_string(i));
  }
  EXPECT_EQ(history().top, watched);
}

TEST_F(HistoryLimit, NobodyRecoversPastAStreamThatWasEvictedWhole) {
  const proto::StreamPosition left = history({}, "away").top;
  store(kRetention, "away");
  memory().limit_history(100);
  while (memory().expire()) continue;
  EXPECT_FALSE(history({.limit = -1, .since = left}, "away").continues(left));
}

TEST_F(HistoryLimit, HoldsWithPublishersOnManyThreads) {
  memory().limit_history(200'000);
  from_threads(4, 500, [this](int /*thread*/, int index) { store_large(std::to_string(index)); });
  while (memory().expire()) continue;
  EXPECT_LE(memory().history_bytes(), 200'000);
  EXPECT_GT(memory().history_bytes(), 100'000);
}

}  // namespace
}  // namespace gyre::testing
