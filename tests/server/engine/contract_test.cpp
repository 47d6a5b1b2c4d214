// What every engine promises. These tests use the interfaces alone; an engine joins by adding its
// factory to the list at the end.

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/memory_test_engine.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

struct EngineFactory {
  const char* name;
  std::unique_ptr<TestEngine> (*make)();
};

class EngineContract : public EngineFixture, public ::testing::WithParamInterface<EngineFactory> {
 protected:
  using Payloads = std::vector<std::string>;
  using Counts = std::pair<int, int>;

  EngineContract() : EngineFixture{GetParam().make()} {}

  /// The payloads announced so far. A last one, which must arrive after them, shows when to stop.
  Payloads announced() {
    const std::string last = "\"last\"";
    publish({.data = last}, {});
    Payloads payloads;
    while (payloads.empty() || payloads.back() != last) {
      for (const ChannelEvent& event : events(1)) payloads.push_back(event.publication->data);
    }
    payloads.pop_back();
    return payloads;
  }

  PresenceList present(std::string_view channel = kChannel) {
    return outcome_of<PresenceList>([&](auto done) { presence().list(channel, done); });
  }

  Counts clients_and_users() {
    const auto stats =
        outcome_of<PresenceStats>([&](auto done) { presence().stats(kChannel, done); });
    return {stats.clients, stats.users};
  }
};

TEST_P(EngineContract, PublicationWithoutHistoryIsAnnouncedWithNoPosition) {
  const auto position = publish({.data = "1"}, {});
  EXPECT_EQ(position.offset, 0);
  EXPECT_EQ(position.epoch, "");

  const ChannelEvent event = events(1).front();
  EXPECT_EQ(event.kind, ChannelEvent::Kind::publication);
  EXPECT_EQ(event.channel, kChannel);
  EXPECT_EQ(event.publication->data, "1");
  EXPECT_EQ(event.publication->offset, 0);
  EXPECT_EQ(event.epoch, "");
  EXPECT_GT(event.published_at_ms, 0);
  EXPECT_EQ(history().top.offset, 0);
}

TEST_P(EngineContract, PublicationKeepsEveryPartLiveAndInHistory) {
  proto::Publication sent{.data = std::string{"\0\xff\n", 3}};
  sent.info = proto::ClientInfo{.user = "ann", .client = "c1", .conn_info = "1", .chan_info = "2"};
  sent.tags = {{"kind", "sport"}};
  sent.version = 7;
  publish(sent, {.retention = kKept});

  for (const auto& received : {events(1).front().publication, history().publications.at(0)}) {
    EXPECT_EQ(received->data, sent.data);
    EXPECT_EQ(received->info, sent.info);
    EXPECT_EQ(received->tags, sent.tags);
    EXPECT_EQ(received->version, 7);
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
  EXPECT_EQ(store(kKept, "other").offset, 1);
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
  const Retention brief{.size = 5, .ttl = 3s, .meta_ttl = 1h};
  store(brief);
  engine().let_pass(2s);
  const auto top = store(brief);
  engine().let_pass(2s);
  EXPECT_EQ(offsets_in(history()), (Offsets{1, 2}));

  engine().let_pass(2s);
  EXPECT_EQ(offsets_in(history()), Offsets{});
  EXPECT_EQ(history().top, top);
}

TEST_P(EngineContract, StreamIsForgottenAfterItsMetaTtlWithoutUse) {
  const Retention brief{.size = 5, .ttl = 1s, .meta_ttl = 3s};
  const PublishOptions options{.retention = brief};
  const auto first = publish({.data = "1", .version = 9}, options);
  for (int i = 0; i < 2; ++i) {
    engine().let_pass(2s);
    EXPECT_EQ(history({.meta_ttl = 3s}).top, first);
  }

  engine().let_pass(4s);
  const auto fresh = publish({.data = "2", .version = 1}, options);
  EXPECT_EQ(fresh.offset, 1);
  EXPECT_NE(fresh.epoch, first.epoch);
}

TEST_P(EngineContract, RepeatedKeyPublishesNothingAndReturnsTheFirstResult) {
  const PublishOptions keyed{.retention = kKept, .idempotency_key = "k"};
  const auto first = publish({.data = "1"}, keyed);
  publish({.data = "2"}, {.retention = kKept, .idempotency_key = "another"});
  EXPECT_EQ(publish({.data = "3"}, keyed), first);
  EXPECT_EQ(announced(), (Payloads{"1", "2"}));
  EXPECT_EQ(history().top.offset, 2);

  publish({.data = "4"}, keyed, "other");
  EXPECT_EQ(history({}, "other").top.offset, 1);
}

TEST_P(EngineContract, KeysWorkWithoutHistory) {
  publish({.data = "1"}, {.idempotency_key = "k"});
  EXPECT_EQ(publish({.data = "2"}, {.idempotency_key = "k"}), proto::StreamPosition{});
  EXPECT_EQ(announced(), Payloads{"1"});
}

TEST_P(EngineContract, OnlyANewerVersionIsPublished) {
  const struct {
    std::uint64_t version;
    const char* version_epoch;
    bool published;
  } steps[] = {
      {5, "", true},   {5, "", false},  {4, "", false}, {6, "", true},
      {0, "", true},   {6, "", false},  // No version leaves the remembered one.
      {2, "a", true},  {2, "a", false}, {2, "", false}, {1, "b", true},
      {1, "b", false}, {3, "", true},   {1, "b", true},
  };
  Payloads expected;
  for (int step = 0; const auto& [version, version_epoch, published] : steps) {
    const std::string data = std::to_string(step++);
    if (published) expected.push_back(data);
    const auto position = publish({.data = data, .version = version},
                                  {.retention = kKept, .version_epoch = version_epoch});
    EXPECT_EQ(position.offset, expected.size()) << "step " << data;
    EXPECT_NE(position.epoch, "");
  }
  EXPECT_EQ(announced(), expected);
}

TEST_P(EngineContract, VersionsCountOnlyForStoredPublications) {
  publish({.data = "1", .version = 5}, {.retention = kKept});
  publish({.data = "2", .version = 1}, {});
  EXPECT_EQ(announced(), (Payloads{"1", "2"}));
}

TEST_P(EngineContract, PublishSuppressedByVersionDoesNotUseUpItsKey) {
  const PublishOptions keyed{.retention = kKept, .idempotency_key = "k"};
  publish({.data = "1", .version = 5}, {.retention = kKept});
  publish({.data = "2", .version = 4}, keyed);
  publish({.data = "3", .version = 6}, keyed);
  EXPECT_EQ(announced(), (Payloads{"1", "3"}));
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
    EXPECT_EQ(event.delta, event.publication->data != "4");
    bases.push_back(event.previous ? event.previous->data : "");
  }
  EXPECT_EQ(bases, (Payloads{"", "", "1", "", ""}));
}

TEST_P(EngineContract, JoinAndLeaveKeepTheirPlaceAmongPublications) {
  const proto::ClientInfo ann{.user = "ann", .client = "c1"};
  broker().publish_join(kChannel, ann);
  store();
  broker().publish_leave(kChannel, ann);

  const auto seen = events(3);
  EXPECT_EQ(seen[0].kind, ChannelEvent::Kind::join);
  EXPECT_EQ(*seen[0].client, ann);
  EXPECT_EQ(seen[1].kind, ChannelEvent::Kind::publication);
  EXPECT_EQ(seen[2].kind, ChannelEvent::Kind::leave);
  EXPECT_EQ(*seen[2].client, ann);
  EXPECT_EQ(history().top.offset, 1);
}

TEST_P(EngineContract, SubscribingAgainResumesEventsWithoutDoublingThem) {
  broker().unsubscribe(kChannel);
  subscribe(kChannel);
  subscribe(kChannel);
  publish({.data = "1"}, {});
  EXPECT_EQ(announced(), Payloads{"1"});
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

TEST_P(EngineContract, AddingPresenceAgainRewritesTheEntry) {
  const proto::ClientInfo later{.user = "ann", .client = "c1", .conn_info = "2", .chan_info = "3"};
  add_presence({.user = "ann", .client = "c1", .conn_info = "1"});
  add_presence(later);
  EXPECT_EQ(present(), (PresenceList{{"c1", later}}));

  remove_presence("c1");
  EXPECT_TRUE(present().empty());
  EXPECT_EQ(clients_and_users(), Counts(0, 0));
}

template <class Engine>
std::unique_ptr<TestEngine> make() {
  return std::make_unique<Engine>();
}

INSTANTIATE_TEST_SUITE_P(Engines, EngineContract,
                         ::testing::Values(EngineFactory{"memory", make<MemoryTestEngine>}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace gyre::testing
