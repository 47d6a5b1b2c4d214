// What only the memory engine promises: exact deadlines, memory given back, and its locking.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/memory/idempotency_keys.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/memory/test_engine.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class MemoryEngine : public EngineFixture {
 protected:
  MemoryEngine() : EngineFixture{std::make_unique<MemoryTestEngine>()} {}

  MemoryTestEngine& memory() { return static_cast<MemoryTestEngine&>(engine()); }
  std::size_t bytes_held() { return memory().broker().history_bytes(); }

  /// Returns how many calls that took.
  int expire_after(std::chrono::seconds time) {
    engine().advance_time(time);
    int calls = 1;
    while (memory().broker().expire()) ++calls;
    return calls;
  }

  /// Stores a publication that only the broker then holds.
  std::weak_ptr<const proto::Publication> store_and_watch(Retention retention) {
    store(retention);
    return events(1).front().publication;
  }
};

TEST_F(MemoryEngine, PublicationWithoutHistoryOrKeyLeavesNothing) {
  EXPECT_TRUE(store_and_watch({}).expired());
  remove_history();
  EXPECT_EQ(bytes_held(), 0);
}

TEST_F(MemoryEngine, UntouchedHistoryAndThenItsStreamAreFreedOnTime) {
  history();  // The stream starts with a much later deadline than its publications get.
  const auto publication = store_and_watch({.size = 5, .ttl = 10s, .meta_ttl = 60s});
  expire_after(9s);
  EXPECT_FALSE(publication.expired());
  expire_after(1s);
  EXPECT_TRUE(publication.expired());

  expire_after(49s);
  EXPECT_GT(bytes_held(), 0);
  expire_after(1s);
  EXPECT_EQ(bytes_held(), 0);
}

TEST_F(MemoryEngine, ExpirySparesHistoryThatALaterPublishProlonged) {
  const Retention retention{.size = 5, .ttl = 10s, .meta_ttl = 10s};
  const auto first = store_and_watch(retention);
  expire_after(9s);
  store_and_watch(retention);
  expire_after(9s);
  EXPECT_FALSE(first.expired());
  expire_after(1s);
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(bytes_held(), 0);
}

TEST_F(MemoryEngine, ExpiredPublicationsDoNotComeBackWithTheNextOne) {
  const Retention retention{.size = 5, .ttl = 10s, .meta_ttl = 1h};
  store(retention);
  engine().advance_time(10s);
  store(retention);
  EXPECT_EQ(offsets_in(history()), Offsets{2});
}

TEST_F(MemoryEngine, LongestTtlDoesNotOverflow) {
  const auto forever = std::chrono::seconds::max();
  store({.size = 5, .ttl = forever, .meta_ttl = forever});
  expire_after(24h);
  EXPECT_EQ(offsets_in(history()), Offsets{1});
}

TEST_F(MemoryEngine, KeyLastsFiveMinutesFromItsFirstUse) {
  const PublishOptions keyed{.retention = kRetention, .idempotency_key = "k"};
  publish({.data = "1"}, keyed);
  expire_after(299s);
  EXPECT_EQ(publish({.data = "2"}, keyed).offset, 1);
  engine().advance_time(1s);
  EXPECT_EQ(publish({.data = "3"}, keyed).offset, 2);

  expire_after(299s);  // The first record's expiry must not remove the second.
  EXPECT_EQ(publish({.data = "4"}, keyed).offset, 2);
  const std::size_t with_key = bytes_held();
  expire_after(1s);
  EXPECT_EQ(bytes_held(), with_key - IdempotencyKeys::kBytesPerKey);
}

// The node gives memory back to the system by this count.
TEST_F(MemoryEngine, AllThatExpiresCountsAsFreed) {
  publish({.data = std::string(5000, '1')},
          {.retention = {.size = 1, .ttl = 10s, .meta_ttl = 60s}, .idempotency_key = "k"});
  const auto freed_after = [this](std::chrono::seconds time) {
    expire_after(time);
    return memory().broker().take_expired_bytes();
  };

  EXPECT_EQ(freed_after(9s), 0);
  EXPECT_GE(freed_after(1s), 5000) << "the publication";
  EXPECT_EQ(freed_after(49s), 0);
  EXPECT_GT(freed_after(1s), 0) << "the stream";
  EXPECT_GT(freed_after(240s), 0) << "the key";
}

TEST_F(MemoryEngine, MassExpiryComesInSlices) {
  constexpr std::size_t kChannels = 6000;
  const PublishOptions options{.retention = {.size = 1, .ttl = 300s, .meta_ttl = 300s},
                               .idempotency_key = "k"};
  for (std::size_t i = 0; i < kChannels; ++i) publish({.data = "1"}, options, std::to_string(i));

  const std::size_t all = bytes_held();
  EXPECT_EQ(expire_after(299s), 1);
  EXPECT_EQ(bytes_held(), all);
  EXPECT_GT(expire_after(1s), 1);
  EXPECT_EQ(bytes_held(), 0);
}

TEST_F(MemoryEngine, OneLongHistoryIsFreedInSlicesToo) {
  for (int i = 0; i < 2000; ++i) store({.size = 2000, .ttl = 10s, .meta_ttl = 10s});
  EXPECT_GT(expire_after(10s), 4);
  EXPECT_EQ(bytes_held(), 0);
}

TEST_F(MemoryEngine, ThreadsPublishingToOneChannelMakeOneOrder) {
  constexpr std::size_t kThreads = 4;
  constexpr std::size_t kEach = 500;
  from_threads(kThreads, kEach, [this](int thread, int index) {
    const std::string name = std::to_string(thread);
    const PublishOptions options{.retention = kRetention,
                                 .delta = true,
                                 .idempotency_key = name + "/" + std::to_string(index)};
    publish({.data = options.idempotency_key}, options);
    add_presence({.user = "ann", .client = name});
    history();
    remove_presence(name);
    if (index % 50 == 0) expire_after(1s);
  });

  std::vector<std::size_t> next(kThreads);
  SharedPublication previous;
  for (std::size_t offset = 1; const ChannelEvent& event : events(kThreads * kEach)) {
    const std::string& data = *event.publication->data;
    ASSERT_EQ(event.publication->offset, offset++);
    ASSERT_EQ(event.previous, previous);
    ASSERT_EQ(std::stoul(data.substr(2)), next.at(std::stoul(data))++);
    previous = event.publication;
  }
  EXPECT_EQ(memory().presence().channel_count(), 0);
}

TEST_F(MemoryEngine, PresenceOfAChannelGoesWithItsLastEntry) {
  add_presence({.user = "ann", .client = "c1"});
  add_presence({.user = "bob", .client = "c2"});
  remove_presence("c1");
  EXPECT_EQ(memory().presence().channel_count(), 1);
  remove_presence("c2");
  EXPECT_EQ(memory().presence().channel_count(), 0);
}

// Either would deadlock if it ran under the channel's lock.
TEST(MemoryBrokerLocks, WakersAndCompletionsMayCallTheBroker) {
  struct Reentrant final : BrokerListener {
    void on_event(ChannelEvent /*event*/, Wakeups& wakeups) override {
      wakeups.add(Waker::to<&Reentrant::read>(*this));
    }
    void read() {
      broker.history("news", {}, [this](const auto&) { ++reads; });
    }

    ManualClock clock;
    MemoryBroker broker{clock};
    int reads = 0;
  } listener;

  listener.broker.start(listener);
  listener.broker.publish("news", {.data = "1"}, {}, [&](const auto&) { listener.read(); });
  listener.broker.publish_join_or_leave(ChannelEvent::Kind::join, "news", {});
  EXPECT_EQ(listener.reads, 3);
}

}  // namespace
}  // namespace gyre::testing
