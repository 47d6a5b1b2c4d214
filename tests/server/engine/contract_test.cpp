// What every engine promises. These tests use only the interfaces. TTLs are long, because a remote
// engine's clock keeps running in real time as well as by advance_time().

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/stream_rules.hpp"
#include "tests/server/engine/engine_factories.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

/// Names that differ only in what some engine must escape, or could take for its own syntax.
std::vector<std::string> awkward_channels() {
  return {"a",
          "A",
          "{a}",
          "%7Ba%7D",
          "{}",
          "}a{",
          "a}.top",
          "a b",
          "a%20b",
          "%",
          "a.b",
          "a..b",
          ".",
          "a\r\n",
          "[a]?",
          "записи",
          "records",
          "control",
          std::string{"a\0b", 3}};
}

/// What every broker promises, even one that keeps no history.
class BrokerContract : public Contract {};

TEST_P(BrokerContract, PublicationWithoutHistoryIsAnnouncedWithNoPosition) {
  const auto position = publish({.data = "1"}, {});
  EXPECT_EQ(position.offset, 0);
  EXPECT_EQ(position.epoch, "");

  const ChannelEvent event = events(1).front();
  EXPECT_EQ(event.kind, ChannelEvent::Kind::publication);
  EXPECT_EQ(event.channel, kChannel);
  EXPECT_EQ(*event.publication->data, "1");
  EXPECT_EQ(event.publication->offset, 0);
  EXPECT_EQ(event.epoch, "");
  EXPECT_GT(event.published_at_ms, 0);
}

TEST_P(BrokerContract, JoinAndLeaveKeepTheirPlaceAmongPublications) {
  const proto::ClientInfo ann{.user = "ann", .client = "c1"};
  broker().publish_join_or_leave(ChannelEvent::Kind::join, kChannel, ann);
  store();
  broker().publish_join_or_leave(ChannelEvent::Kind::leave, kChannel, ann);

  const auto seen = events(3);
  EXPECT_EQ(seen[0].kind, ChannelEvent::Kind::join);
  EXPECT_EQ(*seen[0].client, ann);
  EXPECT_EQ(seen[1].kind, ChannelEvent::Kind::publication);
  EXPECT_EQ(seen[2].kind, ChannelEvent::Kind::leave);
  EXPECT_EQ(*seen[2].client, ann);
}

TEST_P(BrokerContract, SubscribingAgainResumesEventsWithoutDoublingThem) {
  broker().unsubscribe(kChannel);
  subscribe(kChannel);
  subscribe(kChannel);
  publish({.data = "1"}, {});
  EXPECT_EQ(delivered(), Payloads{"1"});
}

TEST_P(BrokerContract, PublicationArrivesWithItsPartsAndAnyBytes) {
  for (const std::string& data : {every_byte(), std::string{}, std::string(600'000, '\r')}) {
    const proto::Publication sent{.data = data,
                                  .info = {{"ann", "c1", every_byte(), "2"}},
                                  .tags = {{"kind", "sport"}},
                                  .excluded_client = "c1"};
    publish(sent, {.delta = true});
    const ChannelEvent event = events(1).front();
    EXPECT_TRUE(*event.publication == sent) << data.size() << " bytes";
    EXPECT_TRUE(event.delta);
  }
}

TEST_P(BrokerContract, AwkwardNamesAreChannelsOfTheirOwn) {
  for (const std::string& channel : awkward_channels()) subscribe(channel);
  for (const std::string& channel : awkward_channels()) {
    publish({.data = channel}, {}, channel);
    const auto seen = events(1);
    EXPECT_EQ(payloads_of(seen), Payloads{channel});
    EXPECT_EQ(seen[0].channel, channel);
  }
  EXPECT_EQ(delivered(), Payloads{});
}

TEST_P(BrokerContract, NothingIsMissedOnceSubscribeHasSucceeded) {
  for (int i = 0; i < 50; ++i) {
    const std::string channel = "room:" + std::to_string(i % 10);
    subscribe(channel);
    publish({.data = "1"}, {}, channel);
    EXPECT_EQ(events(1).front().channel, channel);
    broker().unsubscribe(channel);
  }
}

TEST_P(BrokerContract, EachThreadsPublicationsKeepTheirOrder) {
  constexpr int kThreads = 3;
  constexpr int kEach = 200;
  from_threads(kThreads, kEach, [&](int thread, int index) {
    // Stored or not, keyed or not: an engine may have a path for each.
    const std::string data = std::to_string(thread) + std::to_string(index);
    const PublishOptions options{.retention = index % 2 == 0 ? kRetention : Retention{},
                                 .idempotency_key = index % 3 == 0 ? data : ""};
    broker().publish(kChannel, {.data = data}, options, ignore_result);
  });
  std::vector<int> next(kThreads);
  for (const std::string& data : payloads_of(events(kThreads * kEach))) {
    ASSERT_EQ(data.substr(1), std::to_string(next.at(data[0] - '0')++));
  }
}

INSTANTIATE_TEST_SUITE_P(Engines, BrokerContract, redis_and({kMemory, kNats, kSqlite}),
                         ::testing::PrintToStringParamName{});

/// History and presence.
class EngineContract : public Contract {};

TEST_P(EngineContract, OnlyWhatIsStoredTakesAnOffset) {
  publish({.data = "1"}, {});
  broker().publish_join_or_leave(ChannelEvent::Kind::join, kChannel, {.client = "c1"});
  broker().publish_join_or_leave(ChannelEvent::Kind::leave, kChannel, {.client = "c1"});
  EXPECT_EQ(store().offset, 1);
}

TEST_P(EngineContract, PublicationKeepsEveryPartLiveAndInHistory) {
  proto::Publication sent{.data = every_byte()};
  sent.info = proto::ClientInfo{.user = "ann", .client = "c1", .conn_info = "1", .chan_info = "2"};
  sent.tags = {{"kind", "sport"}};
  sent.version = 7;
  sent.excluded_client = "c1";
  publish(sent, {.retention = kRetention});

  for (const auto& received : {events(1).front().publication, history().publications.at(0)}) {
    EXPECT_EQ(received->data, sent.data);
    EXPECT_EQ(received->info, sent.info);
    EXPECT_EQ(received->tags, sent.tags);
    EXPECT_EQ(received->version, 7);
    EXPECT_EQ(*received->excluded_client, "c1");
  }
}

TEST_P(EngineContract, OffsetsCountFromOneInTheEpochOfTheFirstRead) {
  const auto empty = history({.limit = -1, .reverse = true});
  EXPECT_TRUE(empty.publications.empty());
  EXPECT_EQ(empty.top.offset, 0);
  ASSERT_NE(empty.top.epoch, "");

  for (std::uint64_t offset = 1; offset <= 3; ++offset) {
    const auto position = store();
    EXPECT_EQ(position.offset, offset);
    EXPECT_EQ(position.epoch, empty.top.epoch);

    const ChannelEvent event = events(1).front();
    EXPECT_EQ(event.epoch, empty.top.epoch);
    EXPECT_EQ(event.publication->offset, offset);
    EXPECT_EQ(event.publication->epoch, offset == 1 ? empty.top.epoch : "");
  }
  for (const auto& kept : history().publications) {
    EXPECT_EQ(kept->epoch, kept->offset == 1 ? empty.top.epoch : "");
  }
  EXPECT_EQ(store(kRetention, "other").offset, 1);
}

TEST_P(EngineContract, HistoryIsReadInBothDirections) {
  for (int i = 0; i < 8; ++i) store();  // Leaves 4 to 8.

  constexpr auto kHighest = std::numeric_limits<std::uint64_t>::max();
  const struct {
    std::optional<std::uint64_t> since;
    bool reverse;
    int limit;
    Offsets expected;
  } cases[] = {
      {{}, false, 0, {}},     {{}, false, -1, {4, 5, 6, 7, 8}},
      {{}, false, 2, {4, 5}}, {{}, false, 99, {4, 5, 6, 7, 8}},
      {0, false, 2, {4, 5}},  {3, false, 2, {4, 5}},
      {4, false, 2, {5, 6}},  {7, false, -1, {8}},
      {8, false, -1, {}},     {kHighest, false, -1, {}},
      {{}, true, 0, {}},      {{}, true, -1, {8, 7, 6, 5, 4}},
      {{}, true, 2, {8, 7}},  {0, true, -1, {}},
      {4, true, -1, {}},      {5, true, -1, {4}},
      {7, true, 2, {6, 5}},   {9, true, 2, {8, 7}},
      {10, true, -1, {}},     {kHighest, true, -1, {}},
  };
  for (const auto& [since, reverse, limit, expected] : cases) {
    SCOPED_TRACE(::testing::Message{} << "case since " << since.value_or(0) << ", limit " << limit
                                      << (reverse ? ", reversed" : ""));
    HistoryQuery query{.limit = limit, .reverse = reverse};
    if (since) query.since = proto::StreamPosition{.offset = *since};
    const HistoryPage page = history(query);
    EXPECT_EQ(offsets_in(page), expected);
    EXPECT_EQ(page.top.offset, 8);
  }
}

TEST_P(EngineContract, ReadFromAnotherEpochGivesOnlyThePosition) {
  const std::string epoch = store().epoch;
  EXPECT_EQ(offsets_in(history({.limit = -1, .since = {{0, epoch}}})), Offsets{1});

  const HistoryPage page = history({.limit = -1, .since = {{0, "not " + epoch}}});
  EXPECT_TRUE(page.publications.empty());
  EXPECT_EQ(page.top.epoch, epoch);
}

TEST_P(EngineContract, HistorySizeIsThatOfTheLatestPublish) {
  for (int i = 0; i < 5; ++i) store();
  store({.size = 2, .ttl = 1h, .meta_ttl = 2h});
  EXPECT_EQ(offsets_in(history()), (Offsets{5, 6}));
  store();
  EXPECT_EQ(offsets_in(history()), (Offsets{5, 6, 7}));
}

TEST_P(EngineContract, RemovingHistoryKeepsThePosition) {
  remove_history();  // There is no stream yet.
  const auto first = store();
  remove_history();
  EXPECT_EQ(history().top, first);
  EXPECT_EQ(offsets_in(history()), Offsets{});

  EXPECT_EQ(store().epoch, first.epoch);
  EXPECT_EQ(offsets_in(history()), Offsets{2});
}

TEST_P(EngineContract, PublicationsExpireTogetherCountingFromTheLast) {
  const Retention brief{.size = 5, .ttl = 30min, .meta_ttl = 2h};
  store(brief);
  engine().advance_time(20min);
  const auto top = store(brief);
  engine().advance_time(20min);
  EXPECT_EQ(offsets_in(history()), (Offsets{1, 2}));

  engine().advance_time(20min);
  EXPECT_EQ(offsets_in(history()), Offsets{});
  EXPECT_EQ(history().top, top);
}

TEST_P(EngineContract, StreamIsForgottenAfterItsMetaTtlWithoutUse) {
  const Retention brief{.size = 5, .ttl = 10min, .meta_ttl = 30min};
  const PublishOptions options{.retention = brief};
  const auto first = publish({.data = "1", .version = 9}, options);
  for (int i = 0; i < 2; ++i) {
    engine().advance_time(20min);
    EXPECT_EQ(history({.meta_ttl = 30min}).top, first);
  }

  engine().advance_time(40min);
  const auto fresh = publish({.data = "2", .version = 1}, options);
  EXPECT_EQ(fresh.offset, 1);
  EXPECT_NE(fresh.epoch, first.epoch);
}

TEST_P(EngineContract, RepeatedKeyPublishesNothingAndReturnsTheFirstResult) {
  const PublishOptions keyed{.retention = kRetention, .idempotency_key = "k"};
  const auto first = publish({.data = "1"}, keyed);
  publish({.data = "2"}, {.retention = kRetention, .idempotency_key = "another"});
  EXPECT_EQ(publish({.data = "3"}, keyed), first);
  EXPECT_EQ(delivered(), (Payloads{"1", "2"}));
  EXPECT_EQ(history().top.offset, 2);

  publish({.data = "4"}, keyed, "other");
  EXPECT_EQ(history({}, "other").top.offset, 1);
}

TEST_P(EngineContract, KeyIsForgottenAfterFiveMinutes) {
  const PublishOptions keyed{.retention = kRetention, .idempotency_key = "k"};
  publish({.data = "1"}, keyed);
  engine().advance_time(4min);
  publish({.data = "2"}, keyed);
  engine().advance_time(61s);
  publish({.data = "3"}, keyed);
  EXPECT_EQ(delivered(), (Payloads{"1", "3"}));
}

TEST_P(EngineContract, EachKeyLastsForTheTtlThatItWasPublishedWith) {
  for (const Retention& retention : {kRetention, Retention{}}) {
    const std::string name = std::to_string(retention.size);
    const PublishOptions lasting{retention, false, "lasting " + name, "", 50min};
    const PublishOptions brief{retention, false, "brief " + name, "", 2min};
    publish({.data = "1"}, lasting);
    publish({.data = "2"}, brief);
    engine().advance_time(3min);
    publish({.data = "3"}, brief);
    engine().advance_time(30min);
    publish({.data = "4"}, lasting);
    EXPECT_EQ(delivered(), (Payloads{"1", "2", "3"}));
  }
}

TEST_P(EngineContract, KeyAndChannelAreNotRunTogether) {
  publish({.data = "1"}, {.retention = kRetention, .idempotency_key = "bc"}, "a");
  publish({.data = "2"}, {.retention = kRetention, .idempotency_key = "c"}, "ab");
  EXPECT_EQ(history({}, "ab").top.offset, 1);
}

TEST_P(EngineContract, KeysWorkWithoutHistory) {
  publish({.data = "1"}, {.idempotency_key = "k"});
  EXPECT_EQ(publish({.data = "2"}, {.idempotency_key = "k"}), proto::StreamPosition{});
  EXPECT_EQ(delivered(), Payloads{"1"});
}

TEST_P(EngineContract, OnlyANewerVersionIsPublished) {
  const struct {
    std::uint64_t version;
    const char* version_epoch;
    bool published;
  } steps[] = {
      {5, "", true},   {5, "", false},  {4, "", false}, {6, "", true},
      {0, "", true},   {6, "", false},  // A publish without a version keeps the last.
      {2, "a", true},  {2, "a", false}, {2, "", false}, {1, "b", true},
      {1, "b", false}, {3, "", true},   {1, "b", true},
  };
  Payloads expected;
  for (int step = 0; const auto& [version, version_epoch, published] : steps) {
    const std::string data = std::to_string(step++);
    if (published) expected.push_back(data);
    const auto position = publish({.data = data, .version = version},
                                  {.retention = kRetention, .version_epoch = version_epoch});
    EXPECT_EQ(position.offset, expected.size()) << "step " << data;
    EXPECT_NE(position.epoch, "");
  }
  EXPECT_EQ(delivered(), expected);
}

TEST_P(EngineContract, VersionsAreComparedInAllTheirBits) {
  constexpr std::uint64_t kLastExactDouble = std::uint64_t{1} << 53;
  constexpr auto kHighest = std::numeric_limits<std::uint64_t>::max();
  const PublishOptions options{.retention = kRetention, .version_epoch = every_byte()};
  for (std::uint64_t offset = 0;
       const std::uint64_t version : {std::uint64_t{9}, std::uint64_t{10}, kLastExactDouble,
                                      kLastExactDouble + 1, kHighest - 1, kHighest}) {
    EXPECT_EQ(publish({.data = "1", .version = version}, options).offset, ++offset) << version;
    EXPECT_EQ(publish({.data = "2", .version = version}, options).offset, offset) << version;
    EXPECT_EQ(publish({.data = "3", .version = version - 1}, options).offset, offset) << version;
    EXPECT_EQ(events(1).front().publication->version, version);
  }
}

TEST_P(EngineContract, VersionsCountOnlyForStoredPublications) {
  publish({.data = "1", .version = 5}, {.retention = kRetention});
  publish({.data = "2", .version = 1}, {});
  EXPECT_EQ(delivered(), (Payloads{"1", "2"}));
}

TEST_P(EngineContract, PublishSuppressedByVersionDoesNotUseUpItsKey) {
  const PublishOptions keyed{.retention = kRetention, .idempotency_key = "k"};
  publish({.data = "1", .version = 5}, {.retention = kRetention});
  publish({.data = "2", .version = 4}, keyed);
  publish({.data = "3", .version = 6}, keyed);
  EXPECT_EQ(delivered(), (Payloads{"1", "3"}));
}

TEST_P(EngineContract, DeltaPublishComesWithThePreviousStoredPublication) {
  const PublishOptions delta{.retention = {.size = 1, .ttl = 1h, .meta_ttl = 2h}, .delta = true};
  publish({.data = "1"}, delta);
  publish({.data = "2"}, {.delta = true});
  publish({.data = "3"}, delta);
  publish({.data = "4"}, {.retention = delta.retention});
  remove_history();
  publish({.data = "5"}, delta);

  Payloads bases;
  for (const ChannelEvent& event : events(5)) {
    EXPECT_EQ(event.delta, *event.publication->data != "4");
    bases.push_back(event.previous ? *event.previous->data : "");
  }
  EXPECT_EQ(bases, (Payloads{"", "", "1", "", ""}));
}

TEST_P(EngineContract, PresenceCountsClientsAndDistinctUsers) {
  EXPECT_EQ(clients_and_users(), Counts(0, 0));
  add_presence({.user = "ann", .client = "c1"});
  add_presence({.user = "ann", .client = "c2"});
  add_presence({.client = "c3"});
  add_presence({.client = "c4"});
  EXPECT_EQ(clients_and_users(), Counts(4, 2));
  EXPECT_TRUE(present("other").empty());

  remove_presence("c1");
  remove_presence("c1");
  remove_presence("c2", "other");
  EXPECT_EQ(clients_and_users(), Counts(3, 2));
  remove_presence("c2");
  EXPECT_EQ(clients_and_users(), Counts(2, 1));
}

TEST_P(EngineContract, ALargePresenceComesInPages) {
  constexpr std::size_t kClients = 2 * PresencePage::kClients + 100;
  for (std::size_t i = 1; i < kClients; ++i) {
    presence().add(kChannel, {.client = std::to_string(i)}, ignore_result);
  }
  add_presence({.client = "last"});

  EXPECT_EQ(present().size(), kClients);
}

TEST_P(EngineContract, AddingPresenceAgainRewritesTheEntry) {
  const proto::ClientInfo later{.user = "ann", .client = "c1", .conn_info = "2", .chan_info = "3"};
  add_presence({.user = "ann", .client = "c1", .conn_info = "1"});
  add_presence(later);
  EXPECT_EQ(present(), (PresenceList{{"c1", later}}));

  remove_presence("c1");
  EXPECT_TRUE(present().empty());
  EXPECT_EQ(clients_and_users(), Counts(0, 0));
}

TEST_P(EngineContract, PresenceKeepsAnyBytesAndFollowsAChangeOfUser) {
  const proto::ClientInfo odd{"3:a" + every_byte(), every_byte(), every_byte(), "\n"};
  add_presence({.user = "ann", .client = "c1"});
  add_presence({.user = "ann", .client = odd.client});
  add_presence(odd);
  EXPECT_EQ(present().at(odd.client), odd);
  EXPECT_EQ(clients_and_users(), Counts(2, 2));

  remove_presence("c1");
  EXPECT_EQ(clients_and_users(), Counts(1, 1));
}

TEST_P(EngineContract, AwkwardNamesHaveStreamsKeysAndPresenceOfTheirOwn) {
  for (const std::string& channel : awkward_channels()) {
    publish({.data = channel}, {.retention = kRetention, .idempotency_key = "{k} %"}, channel);
    add_presence({.client = channel}, channel);
  }
  for (const std::string& channel : awkward_channels()) {
    const HistoryPage page = history({.limit = -1}, channel);
    ASSERT_EQ(offsets_in(page), Offsets{1}) << channel;
    EXPECT_EQ(page.publications[0]->data, channel);
    EXPECT_EQ(present(channel), (PresenceList{{channel, {.client = channel}}}));
  }
}

TEST_P(EngineContract, CallsTakeEffectInOrderWithoutBeingWaitedFor) {
  constexpr std::size_t kRounds = 50;
  const auto pages = std::make_shared<Inbox<EngineResult<HistoryPage>>>();
  const auto counts = std::make_shared<Inbox<EngineResult<PresenceStats>>>();
  for (std::size_t round = 0; round < kRounds; ++round) {
    broker().remove_history(kChannel, ignore_result);
    broker().publish(kChannel, {.data = "1"}, {.retention = kRetention}, ignore_result);
    broker().history(kChannel, {.limit = -1, .meta_ttl = kRetention.meta_ttl},
                     [pages](auto page) { pages->put(std::move(page)); });
    presence().add(kChannel, {.client = std::to_string(round)}, ignore_result);
    presence().stats(kChannel, [counts](auto stats) { counts->put(std::move(stats)); });
    presence().remove(kChannel, std::to_string(round), ignore_result);
  }
  for (std::uint64_t offset = 0; const auto& page : pages->take(kRounds)) {
    ASSERT_EQ(offsets_in(*page), Offsets{++offset});
  }
  for (const auto& stats : counts->take(kRounds)) ASSERT_EQ(stats->clients, 1);
}

TEST_P(EngineContract, RacingPublishersAreAnnouncedInTheOrderOfTheirOffsets) {
  constexpr int kThreads = 3;
  constexpr int kEach = 200;
  const Retention all{.size = std::size_t{kThreads} * kEach, .ttl = 1h, .meta_ttl = 2h};
  from_threads(kThreads, kEach, [&](int thread, int index) {
    broker().publish(kChannel, {.data = std::to_string(thread) + std::to_string(index)},
                     {.retention = all, .delta = true}, ignore_result);
  });
  const auto seen = events(all.size);
  const HistoryPage page = history();
  ASSERT_EQ(page.publications.size(), all.size);
  for (std::size_t i = 0; i < all.size; ++i) {
    ASSERT_EQ(seen[i].publication->offset, i + 1);
    ASSERT_EQ(*seen[i].publication, *page.publications[i]);
    if (i == 0) continue;
    ASSERT_EQ(*seen[i].previous, *page.publications[i - 1]);
  }
}

INSTANTIATE_TEST_SUITE_P(Engines, EngineContract, redis_and({kMemory, kSqlite}),
                         ::testing::PrintToStringParamName{});

/// Streams that were never published to.
class EmptyStreamContract : public Contract {};

TEST_P(EmptyStreamContract, LastsWhileItsChannelIsSubscribedToAndNoLonger) {
  const HistoryQuery query{.meta_ttl = 4s};
  const auto watched = history(query).top;
  const auto unwatched = history(query, "unwatched").top;
  engine().await_expiry("unwatched", 4s);
  EXPECT_EQ(history(query).top, watched);
  EXPECT_NE(history(query, "unwatched").top, unwatched);

  unsubscribe(kChannel);
  engine().await_expiry(kChannel, kEmptyStreamTtl);
  EXPECT_NE(history(query).top, watched);
}

TEST_P(EmptyStreamContract, ItsPositionDoesNotHoldOnceAPublicationHasBeenForgotten) {
  const auto left = history({.meta_ttl = 2s}, "away").top;
  store({.size = 5, .ttl = 1s, .meta_ttl = 2s}, "away");
  engine().await_expiry("away", 3s);
  for (const auto meta_ttl : {2s, 3600s}) {  // A reload may have raised it.
    EXPECT_FALSE(
        history({.limit = -1, .since = left, .meta_ttl = meta_ttl}, "away").continues(left));
  }
}

TEST_P(EmptyStreamContract, ItsFirstPublicationMakesItLast) {
  const auto empty = history({}, "away").top;
  store(kRetention, "away");
  history({}, "unused");
  engine().await_expiry("unused", kEmptyStreamTtl);
  EXPECT_EQ(history({}, "away").top, (proto::StreamPosition{1, empty.epoch}));
}

INSTANTIATE_TEST_SUITE_P(
    Engines, EmptyStreamContract,
    ::testing::Values(kMemory, kSqlite,
                      EngineFactory{"redis", make_engine<RedisTestEngine, Topology::single>},
                      EngineFactory{"redis_cluster",
                                    make_engine<RedisTestEngine, Topology::cluster>}),
    ::testing::PrintToStringParamName{});

/// The engines that see every stream expire, and so know if anything was lost after an empty one.
class LocalEmptyStreamContract : public Contract {};

TEST_P(LocalEmptyStreamContract, ItsPositionHoldsInTheStreamThatFollowsIt) {
  const auto left = history({}, "away").top;
  engine().await_expiry("away", kEmptyStreamTtl);

  const HistoryPage still_empty = history({.limit = -1, .since = left}, "away");
  EXPECT_NE(still_empty.top.epoch, left.epoch);
  EXPECT_TRUE(still_empty.continues(left));

  engine().await_expiry("away", kEmptyStreamTtl);
  store(kRetention, "away");
  store(kRetention, "away");
  const HistoryPage missed = history({.limit = -1, .since = left}, "away");
  EXPECT_TRUE(missed.continues(left));
  EXPECT_EQ(offsets_in(missed), (Offsets{1, 2}));

  for (const proto::StreamPosition& other :
       {proto::StreamPosition{1, left.epoch}, {0, left.epoch + "00"}, {0, "z"}}) {
    EXPECT_FALSE(history({.limit = -1, .since = other}, "away").continues(other)) << other.epoch;
  }
}

TEST_P(LocalEmptyStreamContract, ItsPositionDoesNotHoldInAnotherChannel) {
  const auto left = history({}, "away").top;
  for (int i = 0; i < 100; ++i) {
    EXPECT_FALSE(history({.limit = -1, .since = left}, std::to_string(i)).continues(left)) << i;
  }
}

TEST_P(LocalEmptyStreamContract, RemovedHistoryShowsAsMissingToItsPosition) {
  const auto left = history({}, "away").top;
  engine().await_expiry("away", kEmptyStreamTtl);
  store(kRetention, "away");
  remove_history("away");

  const HistoryPage page = history({.limit = -1, .since = left}, "away");
  EXPECT_EQ(page.top.offset, 1);
  EXPECT_EQ(offsets_in(page), Offsets{});
}

INSTANTIATE_TEST_SUITE_P(Engines, LocalEmptyStreamContract, ::testing::Values(kMemory, kSqlite),
                         ::testing::PrintToStringParamName{});

}  // namespace
}  // namespace gyre::testing
