// What every store of maps promises. These tests use only the interfaces.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "tests/server/engine/engine_factories.hpp"
#include "tests/server/engine/map_driver.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using enum MapSuppression;

class MapContract : public Contract {
 protected:
  using Values = MapDriver::Values;
  using Lines = std::vector<std::string>;

  /// Runs `test` on an empty map of each of these modes, each in a channel with a subscriber.
  void for_each_of(const std::vector<MapRules>& modes, const auto& test) {
    for (const MapRules& rules : modes) {
      const char* expiring = rules.has_stream() ? "recoverable" : "ephemeral";
      MapDriver map{engine(), rules, rules.is_persistent() ? "persistent" : expiring};
      SCOPED_TRACE(map.channel);
      subscribe(map.channel);
      test(map);
      reported(map);
    }
  }
  void in_every_mode(const auto& test) {
    for_each_of({kEphemeralMap, kRecoverableMap, kPersistentMap}, test);
  }
  void with_a_stream(const auto& test) { for_each_of({kRecoverableMap, kPersistentMap}, test); }
  void with_a_ttl(const auto& test) { for_each_of({kEphemeralMap, kRecoverableMap}, test); }

  /// The map's events so far, as `key=data`, `-key` or `gap`. A publication marks their end.
  Lines reported(const MapDriver& map) {
    publish({.data = "0"}, {}, map.channel);
    for (Lines lines;;) {
      for (const ChannelEvent& event : events(1)) {
        if (event.channel != map.channel) continue;
        const SharedPublication& change = event.publication;
        if (change && change->key.empty()) return lines;
        lines.push_back(!change           ? "gap"
                        : change->removed ? '-' + change->key
                                          : change->key + '=' + *change->data);
      }
    }
  }

  /// Lets time pass. The keys that expire by then are removed soon after.
  void wait(std::chrono::seconds time) {
    engine().advance_time(time);
    engine().expire_keys();
  }
};

TEST_P(MapContract, WritesAndRemovalsMakeTheStateAndAreReportedInOrder) {
  in_every_mode([&](const MapDriver& map) {
    EXPECT_EQ(map.values(), Values{});
    map.put("b", "1");
    map.put("a", "2");
    map.put("b", "1");
    map.put("c", "3");
    map.remove("a");
    EXPECT_EQ(map.values(), (Values{{"b", "1"}, {"c", "3"}}));
    EXPECT_EQ(map.state().key_count, 2);
    EXPECT_EQ(reported(map), (Lines{"b=1", "a=2", "b=1", "c=3", "-a"}));
  });
}

TEST_P(MapContract, EntryKeepsItsPartsAndAnyBytes) {
  in_every_mode([&](const MapDriver& map) {
    map.put("first", "1");
    for (const std::string& data : {every_byte(), std::string{}, std::string(600'000, '\r')}) {
      proto::Publication sent{.data = data,
                              .info = {{"ann", "c1", every_byte(), "2"}},
                              .tags = {{"kind", "sport"}},
                              .key = std::string{"k\0 {ключ}\r\n", 15}};
      reported(map);
      sent.offset = map.write(sent).position.offset;
      const ChannelEvent event = events(1).front();
      EXPECT_TRUE(*event.publication == sent) << data.size() << " bytes";
      EXPECT_GT(event.published_at_ms, 0);

      const MapPage page = map.state({.key = sent.key});
      ASSERT_EQ(page.entries.size(), 1);
      EXPECT_TRUE(*page.entries[0].publication == sent) << data.size() << " bytes";
      EXPECT_EQ(page.entries[0].time_ms, event.published_at_ms);
    }
  });
}

TEST_P(MapContract, WriteReplacesDataTagsAndInfoTogether) {
  in_every_mode([&](const MapDriver& map) {
    map.write({.data = "1", .info = {{"ann", "c1"}}, .tags = {{"a", "b"}}, .key = "k"});
    const std::uint64_t offset = map.write({.key = "k"}).position.offset;
    EXPECT_TRUE(*map.state({.key = "k"}).entries.at(0).publication ==
                (proto::Publication{.offset = offset, .key = "k"}));
  });
}

TEST_P(MapContract, RemovalHasTheEntrysTagsUnlessItHasItsOwnAndNothingElse) {
  in_every_mode([&](const MapDriver& map) {
    for (const proto::StringMap& own : {proto::StringMap{}, {{"own", "1"}}}) {
      map.write({.data = "1", .info = {{"ann", "c1"}}, .tags = {{"team", "red"}}, .key = "k"});
      reported(map);
      const MapWriteResult result = map.write(
          {.data = "2", .info = {{"bob", "c2"}}, .tags = own, .removed = true, .key = "k"});
      proto::Publication expected{
          .offset = result.position.offset, .tags = {{"team", "red"}}, .removed = true, .key = "k"};
      if (!own.empty()) expected.previous_tags = std::exchange(expected.tags, own);
      EXPECT_TRUE(*events(1).front().publication == expected);
      if (!map.rules.has_stream()) continue;
      EXPECT_TRUE(*map.changes().entries.back().publication == expected);
    }
  });
}

TEST_P(MapContract, ChangeOfTagsHasThePreviousOnesAndTheStateHasNot) {
  const proto::StringMap none;
  const proto::StringMap red{{"team", "red"}};
  const proto::StringMap large{{"team", std::string(20'000, 'x')}, {"other", ""}};
  in_every_mode([&](const MapDriver& map) {
    std::optional<proto::StringMap> last;
    for (const proto::StringMap& tags : {red, red, large, none, none, red}) {
      map.write({.data = "1", .tags = tags, .key = "k"}, {.delta = map.rules.has_stream()});
      const proto::Publication change = *events(1).front().publication;

      const auto& previous = change.previous_tags;
      EXPECT_EQ(previous ? std::optional{**previous} : std::nullopt,
                last == tags ? std::nullopt : last);
      EXPECT_EQ(*change.tags, tags);
      EXPECT_FALSE(map.state({.key = "k"}).entries.at(0).publication->previous_tags);
      last = tags;
      if (!map.rules.has_stream()) continue;
      EXPECT_TRUE(*map.changes().entries.back().publication == change);
    }
  });
}

TEST_P(MapContract, EphemeralMapHasNoOffsetsAndOneEpoch) {
  const MapDriver map{engine(), kEphemeralMap};
  const proto::StreamPosition top = map.state().top;
  EXPECT_EQ(top.offset, 0);
  EXPECT_EQ(map.put("k", "1").position.offset, 0);
  const ChannelEvent event = events(1).front();
  EXPECT_EQ(event.publication->offset, 0);
  EXPECT_EQ(event.epoch, "");
  EXPECT_EQ(map.offsets(), Offsets{});
  EXPECT_EQ(map.state().top, top);
  map.remove("k");
  EXPECT_EQ(map.state().top, top);
}

TEST_P(MapContract, ChangesFollowTheEpochOfTheFirstRead) {
  with_a_stream([&](const MapDriver& map) {
    const auto [offset, epoch] = map.state().top;
    EXPECT_EQ(offset, 0);
    EXPECT_NE(epoch, "");
    EXPECT_EQ(map.changes().top, (proto::StreamPosition{0, epoch}));
    EXPECT_EQ(map.put("k", "1").position, (proto::StreamPosition{1, epoch}));
    EXPECT_EQ(map.remove("k").position, (proto::StreamPosition{2, epoch}));
    EXPECT_EQ(map.state().top, (proto::StreamPosition{2, epoch}));

    const auto seen = events(2);
    EXPECT_EQ(seen[0].publication->epoch, epoch);
    EXPECT_EQ(seen[1].publication->epoch, "");
    EXPECT_EQ(seen[1].epoch, epoch);
    const MapPage page = map.changes();
    ASSERT_EQ(page.entries.size(), 2);
    for (std::size_t i = 0; i < 2; ++i) {
      EXPECT_TRUE(*page.entries[i].publication == *seen[i].publication);
      EXPECT_EQ(page.entries[i].time_ms, seen[i].published_at_ms);
    }
  });
}

TEST_P(MapContract, ChangesAreReadInEitherDirectionFromTheNewestThatAreKept) {
  with_a_stream([&](const MapDriver& map) {
    for (int i = 1; i <= 8; ++i) map.put("k" + std::to_string(i % 3), "1");
    EXPECT_EQ(map.offsets(), (Offsets{4, 5, 6, 7, 8}));
    EXPECT_EQ(map.offsets({}), Offsets{});
    EXPECT_EQ(map.changes({}).top.offset, 8);
    EXPECT_EQ(map.offsets({.size = {2}}), (Offsets{4, 5}));
    EXPECT_EQ(map.offsets({.size = {2}, .since = 5}), (Offsets{6, 7}));
    EXPECT_EQ(map.offsets({.size = {2}, .since = 0}), (Offsets{4, 5}));
    EXPECT_EQ(map.offsets({.size = {2}, .since = 8}), Offsets{});
    EXPECT_EQ(map.offsets({.size = {2}, .since = std::numeric_limits<std::uint64_t>::max()}),
              Offsets{});
    EXPECT_EQ(map.offsets({.size = {std::numeric_limits<std::size_t>::max()}, .since = 6}),
              (Offsets{7, 8}));
    EXPECT_EQ(map.offsets({.size = {2}, .reverse = true}), (Offsets{8, 7}));
    EXPECT_EQ(map.offsets({.size = {9}, .since = 6, .reverse = true}), (Offsets{5, 4}));
    EXPECT_EQ(map.offsets({.size = {9}, .since = 0, .reverse = true}), Offsets{});
  });
}

TEST_P(MapContract, StateIsReadInPagesOfAscendingKeys) {
  in_every_mode([&](const MapDriver& map) {
    for (const char* key : {"я", "b", "aa", "B", "a"}) map.put(key, "1");
    Lines keys;
    MapPage page;
    do {
      page = map.state({.size = {2}, .cursor = page.next});
      EXPECT_LE(page.entries.size(), 2);
      EXPECT_EQ(page.key_count, 5);
      for (const MapEntry& entry : page.entries) keys.push_back(entry.publication->key);
    } while (!page.next.empty());
    EXPECT_EQ(keys, (Lines{"B", "a", "aa", "b", "я"}));

    EXPECT_EQ(map.state({.size = {5}}).next, "");
    EXPECT_EQ(map.state().entries.size(), 0);
    EXPECT_EQ(map.state({.key = "aa"}).entries.size(), 1);
    EXPECT_EQ(map.state({.size = {5}, .key = "absent"}).entries.size(), 0);
  });
}

TEST_P(MapContract, PageEndsWithTheEntryThatTakesItToItsBytes) {
  in_every_mode([&](const MapDriver& map) {
    for (const char* key : {"a", "b", "c", "d"}) map.put(key, std::string(1000, 'x'));
    EXPECT_EQ(map.state({.size = {100, 1}}).entries.size(), 1);
    EXPECT_EQ(map.state({.size = {100, 1500}}).entries.size(), 2);
    EXPECT_EQ(map.values({100, 1500}).size(), 4);
    if (!map.rules.has_stream()) return;
    EXPECT_EQ(map.offsets({.size = {100, 1500}}), (Offsets{1, 2}));
    EXPECT_EQ(map.offsets({.size = {100, 1}, .reverse = true}), Offsets{4});
  });
}

TEST_P(MapContract, ListingHasEveryUnchangedKeyThoughItsCursorsKeyIsRemoved) {
  in_every_mode([&](const MapDriver& map) {
    for (int i = 10; i < 30; ++i) map.put(std::to_string(i), "1");
    std::set<std::string> seen;
    MapPage page;
    do {
      page = map.state({.size = {3}, .cursor = page.next});
      for (const MapEntry& entry : page.entries) seen.insert(entry.publication->key);
      if (!page.entries.empty()) map.remove(page.entries.back().publication->key);
      map.put("0" + std::to_string(seen.size()), "1");
    } while (!page.next.empty());
    for (int i = 10; i < 30; ++i) EXPECT_TRUE(seen.contains(std::to_string(i))) << i;
  });
}

TEST_P(MapContract, KeyModeSuppressesAWriteAndGivesTheTop) {
  in_every_mode([&](const MapDriver& map) {
    EXPECT_EQ(map.put("k", "1", {.key_mode = KeyMode::if_exists}).suppressed, key_not_found);
    EXPECT_EQ(map.remove("k").suppressed, key_not_found);
    EXPECT_EQ(map.put("k", "2", {.key_mode = KeyMode::if_new}).suppressed, std::nullopt);
    const MapWriteResult last = map.put("k", "3", {.key_mode = KeyMode::if_exists});
    EXPECT_EQ(last.suppressed, std::nullopt);
    const MapWriteResult late = map.put("k", "4", {.key_mode = KeyMode::if_new});
    EXPECT_EQ(late.suppressed, key_exists);
    EXPECT_EQ(late.position, last.position);
    EXPECT_EQ(reported(map), (Lines{"k=2", "k=3"}));
  });
}

TEST_P(MapContract, VersionBelongsToItsKeyUntilThatIsRemoved) {
  with_a_stream([&](const MapDriver& map) {
    constexpr std::uint64_t kHigh = std::numeric_limits<std::uint64_t>::max() - 1;
    map.put("k", "1", {.version = 5, .version_epoch = "e"});
    map.put("other", "1", {.version = 1});
    map.put("k", "2");
    EXPECT_EQ(map.put("k", "no", {.version = 5}).suppressed, version);
    EXPECT_EQ(map.put("k", "no", {.version = 4, .version_epoch = "e"}).suppressed, version);
    EXPECT_EQ(map.put("k", "no", {.key_mode = KeyMode::if_new, .version = 4}).suppressed, version);
    map.put("k", "3", {.version = 1, .version_epoch = "f"});
    map.put("k", "4", {.version = kHigh});
    EXPECT_EQ(map.put("k", "no", {.version = kHigh - 1}).suppressed, version);
    map.put("k", "5", {.version = kHigh + 1});
    EXPECT_EQ(map.state({.key = "k"}).entries.at(0).publication->version, 0);
    map.remove("k");
    map.put("k", "6", {.version = 1});
    EXPECT_EQ(reported(map), (Lines{"k=1", "other=1", "k=2", "k=3", "k=4", "k=5", "-k", "k=6"}));
  });
}

TEST_P(MapContract, IdempotencyKeyCoversTheWholeMapUntilItsTtl) {
  in_every_mode([&](const MapDriver& map) {
    const MapWriteOptions once{.idempotency_key = "once"};
    EXPECT_EQ(map.remove("a", once).suppressed, key_not_found);  // This does not use the key up.
    const MapWriteResult first = map.put("a", "1", once);
    EXPECT_EQ(first.suppressed, std::nullopt);
    EXPECT_EQ(map.remove("a", once).suppressed, idempotency);
    map.remove("a", {.idempotency_key = "other"});

    wait(4min);
    const MapWriteResult again = map.put("b", "2", once);
    EXPECT_EQ(again.suppressed, idempotency);
    EXPECT_EQ(again.position, first.position);
    EXPECT_EQ(map.put("b", "2", {.idempotency_key = "other"}).suppressed, idempotency);
    const MapDriver another{engine(), map.rules, map.channel + "2"};
    EXPECT_EQ(another.put("a", "1", once).suppressed, std::nullopt);

    wait(2min);
    map.put("c", "3", once);
    EXPECT_EQ(reported(map), (Lines{"a=1", "-a", "c=3"}));
  });
}

TEST_P(MapContract, DeltaHasTheKeysPreviousEntry) {
  with_a_stream([&](const MapDriver& map) {
    map.put("a", "1", {.delta = true});
    for (int i = 0; i < 6; ++i) map.put("b", "2");  // The first change is no longer kept.
    map.put("a", "3", {.delta = true});
    map.remove("a");
    map.put("a", "4", {.delta = true});

    const auto seen = events(10);
    EXPECT_EQ(seen[0].previous, nullptr);
    EXPECT_FALSE(seen[2].delta);
    EXPECT_TRUE(seen[7].delta);
    ASSERT_NE(seen[7].previous, nullptr);
    EXPECT_EQ(*seen[7].previous->data, "1");
    EXPECT_FALSE(seen[7].publication->delta);
    EXPECT_EQ(seen[9].previous, nullptr);
  });
}

TEST_P(MapContract, KeyExpiresAsARemovalUnlessItIsWrittenOrRenewed) {
  with_a_ttl([&](const MapDriver& map) {
    for (const char* key : {"renewed", "suppressed", "written"}) {
      map.write({.data = "1", .tags = {{"team", "red"}}, .key = key});
    }
    wait(40min);
    map.put("written", "2");
    map.put("renewed", "no", {.key_mode = KeyMode::if_new, .renews_key = true});
    map.put("suppressed", "no", {.key_mode = KeyMode::if_new});
    reported(map);

    wait(40min);
    const proto::Publication removal{.offset = map.rules.has_stream() ? 5U : 0U,
                                     .tags = {{"team", "red"}},
                                     .removed = true,
                                     .key = "suppressed"};
    EXPECT_TRUE(*events(1).front().publication == removal);
    EXPECT_EQ(map.values(), (Values{{"renewed", "1"}, {"written", "2"}}));
    EXPECT_EQ(map.offsets(), map.rules.has_stream() ? Offsets{5} : Offsets{});

    wait(40min);
    EXPECT_EQ(events(2).size(), 2);
    EXPECT_EQ(map.values(), Values{});
  });
}

TEST_P(MapContract, ExpiryForgetsTheVersion) {
  const MapDriver map{engine(), kRecoverableMap};
  map.put("k", "1", {.version = 9});
  wait(61min);
  events(2);
  EXPECT_EQ(map.put("k", "2", {.version = 1}).suppressed, std::nullopt);
}

TEST_P(MapContract, ManyKeysExpireTogether) {
  with_a_ttl([&](const MapDriver& map) {
    constexpr std::size_t kKeys = 600;
    for (std::size_t i = 0; i < kKeys; ++i) {
      engine().maps().write(map.channel, {.key = std::to_string(i)}, map.rules, {}, ignore_result);
    }
    events(kKeys);
    wait(61min);
    EXPECT_EQ(events(kKeys).size(), kKeys);
    EXPECT_EQ(map.state().key_count, 0);
  });
}

TEST_P(MapContract, StateAndPositionOutliveTheChanges) {
  with_a_stream([&](const MapDriver& map) {
    map.put("a", "1");
    wait(15min);
    const proto::StreamPosition top = map.put("b", "2").position;
    wait(15min);
    EXPECT_EQ(map.offsets(), (Offsets{1, 2}));

    wait(6min);
    EXPECT_EQ(map.offsets(), Offsets{});
    EXPECT_EQ(map.state().top, top);
    EXPECT_EQ(map.values().size(), 2);
    map.put("c", "3");
    EXPECT_EQ(map.offsets({.size = {9}, .since = 0}), Offsets{3});
  });
}

TEST_P(MapContract, PersistentMapStays) {
  const MapDriver map{engine(), kPersistentMap, "unwatched"};
  const proto::StreamPosition top = map.put("k", "1").position;
  wait(std::chrono::days{400});
  EXPECT_EQ(map.values(), (Values{{"k", "1"}}));
  EXPECT_EQ(map.state().top, top);
}

TEST_P(MapContract, RecoverableMapLosesItsPositionWhenUnusedForItsMetaTtl) {
  const MapDriver map{engine(), kRecoverableMap};
  map.put("k", "1");
  const proto::StreamPosition top = map.remove("k").position;
  for (int i = 0; i < 2; ++i) {
    wait(4h);
    EXPECT_EQ(map.changes({}).top, top);
  }
  wait(6h);
  const proto::StreamPosition later = map.state().top;
  EXPECT_EQ(later.offset, 0);
  EXPECT_NE(later.epoch, top.epoch);
}

TEST_P(MapContract, ClearForgetsEverythingAndReportsAGap) {
  in_every_mode([&](const MapDriver& map) {
    const MapWriteOptions options{.idempotency_key = "once",
                                  .version = map.rules.has_stream() ? 5U : 0U};
    const MapDriver another{engine(), map.rules, map.channel + "2"};
    another.put("a", "0");
    map.put("b", "1");
    const proto::StreamPosition before = map.put("a", "2", options).position;
    map.clear();
    EXPECT_EQ(reported(map), (Lines{"b=1", "a=2", "gap"}));
    EXPECT_EQ(map.values(), Values{});
    EXPECT_EQ(map.offsets(), Offsets{});
    EXPECT_EQ(another.values().size(), 1);

    const MapWriteResult after = map.put("a", "3", options);
    EXPECT_EQ(reported(map), Lines{"a=3"});
    EXPECT_EQ(map.state().key_count, 1);
    if (!map.rules.has_stream()) return;
    EXPECT_EQ(after.position.offset, 1);
    EXPECT_NE(after.position.epoch, before.epoch);
  });
}

TEST_P(MapContract, KeysFromBeforeAClearDoNotExpireIntoTheNewMap) {
  with_a_ttl([&](const MapDriver& map) {
    map.put("k", "1");
    wait(40min);
    map.clear();
    map.put("k", "2");
    wait(40min);
    EXPECT_EQ(map.values(), (Values{{"k", "2"}}));
  });
}

TEST_P(MapContract, FullMapRefusesOnlyWritesThatGrowIt) {
  in_every_mode([&](MapDriver& map) {
    map.rules.max_keys = 2;
    map.rules.max_bytes = 20;  // An entry counts with its key.
    map.put("a", "123456789");
    EXPECT_TRUE(map.refuses("b", "1234567890", {.idempotency_key = "once"}));
    map.put("b", "123456789", {.idempotency_key = "once"});
    map.put("a", "1");
    EXPECT_TRUE(map.refuses("c", "1"));
    EXPECT_TRUE(map.refuses("a", "1234567890"));

    map.rules.max_keys = 1;
    map.rules.max_bytes = 1;
    map.put("a", "2");
    map.remove("b");
    EXPECT_EQ(map.values(), (Values{{"a", "2"}}));
    EXPECT_EQ(reported(map), (Lines{"a=123456789", "b=123456789", "a=1", "a=2", "-b"}));

    map.rules.max_bytes = 20;
    map.clear();
    EXPECT_FALSE(map.refuses("z", std::string(19, 'x')));
  });
}

TEST_P(MapContract, MapAndHistoryOfOneChannelAreSeparate) {
  with_a_stream([&](const MapDriver& map) {
    store(kRetention, map.channel);
    events(1);
    EXPECT_EQ(map.put("k", "1").position.offset, 1);
    map.clear();
    EXPECT_EQ(offsets_in(history({.limit = -1}, map.channel)), Offsets{1});
  });
}

TEST_P(MapContract, OneOfManyConcurrentWritersOfANewKeyWins) {
  in_every_mode([&](const MapDriver& map) {
    from_threads(4, 10, [&](int /*thread*/, int index) {
      map.put(std::to_string(index), "1", {.key_mode = KeyMode::if_new});
    });
    EXPECT_EQ(reported(map).size(), 10);
  });
}

TEST_P(MapContract, EventsOfConcurrentWritersAddUpToTheState) {
  in_every_mode([&](const MapDriver& map) {
    constexpr int kThreads = 4;
    constexpr int kEach = 100;
    Inbox<EngineResult<MapWriteResult>> results;
    from_threads(kThreads, kEach, [&](int thread, int index) {
      proto::Publication change{.data = std::to_string(thread * kEach + index),
                                .removed = index % 5 == thread,
                                .key = std::to_string(index % 7)};
      engine().maps().write(map.channel, std::move(change), map.rules, {},
                            [&](auto result) { results.put(std::move(result)); });
    });
    const auto accepted =
        std::ranges::count_if(results.take(std::size_t{kThreads} * kEach),
                              [](const auto& result) { return result && !result->suppressed; });

    Values mirror;
    std::uint64_t offset = 0;
    for (const ChannelEvent& event : events(static_cast<std::size_t>(accepted))) {
      const proto::Publication& change = *event.publication;
      EXPECT_EQ(change.offset, map.rules.has_stream() ? ++offset : 0);
      mirror[change.key] = *change.data;
      if (change.removed) mirror.erase(change.key);
    }
    EXPECT_EQ(mirror, map.values());
  });
}

INSTANTIATE_TEST_SUITE_P(Engines, MapContract, redis_and({kMemory, kSqlite}),
                         ::testing::PrintToStringParamName{});

}  // namespace
}  // namespace gyre::testing
