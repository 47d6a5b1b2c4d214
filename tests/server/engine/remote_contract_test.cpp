// What an engine outside the process adds: see server/engine/remote.hpp.

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/server/engine/engine_factories.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

RemoteTestEngine& remote_of(EngineDriver& node) {
  return static_cast<RemoteTestEngine&>(node.engine());
}

/// `*this` and `peer_` are two nodes of one cluster.
class RemoteContract : public Contract {
 protected:
  static EngineParts parts_of(EngineDriver& node) { return remote_of(node).remote().parts(); }

  static void send(EngineDriver& from, std::string_view to, std::string_view message) {
    outcome_of<Done>([&](const auto& done) { parts_of(from).control->send(to, message, done); });
  }

  static Payloads received(EngineDriver& node, std::size_t count) {
    return remote_of(node).control_messages().take(count);
  }

  EngineDriver peer_{remote_of(*this).make_peer()};
};

TEST_P(RemoteContract, NodesSeeEachOthersEventsInOneOrder) {
  constexpr std::size_t kEach = 100;
  for (std::size_t i = 0; i < kEach; ++i) {
    broker().publish(kChannel, {.data = "a" + std::to_string(i)}, {}, ignore_result);
    peer_.broker().publish(kChannel, {.data = "b" + std::to_string(i)}, {}, ignore_result);
  }
  Payloads here = payloads_of(events(2 * kEach));
  Payloads there = payloads_of(peer_.events(2 * kEach));
  // NATS orders only what comes over one connection.
  if (GetParam().name == kNats.name) {
    for (Payloads* seen : {&here, &there}) {
      std::ranges::stable_partition(*seen, [](const std::string& data) { return data[0] == 'a'; });
    }
  }
  EXPECT_EQ(here, there);

  const proto::ClientInfo ann{.user = "ann", .client = "c1", .chan_info = every_byte()};
  broker().publish_join_or_leave(ChannelEvent::Kind::join, kChannel, ann);
  EXPECT_EQ(*peer_.events(1).at(0).client, ann);
}

TEST_P(RemoteContract, AnotherPrefixIsAnotherCluster) {
  EngineDriver stranger{GetParam().make()};
  stranger.publish({.data = "1"}, {});
  send(stranger, "", "theirs");
  ASSERT_EQ(stranger.delivered(), Payloads{"1"});
  ASSERT_EQ(received(stranger, 1), Payloads{"theirs"});

  send(*this, "", "ours");
  EXPECT_EQ(delivered(), Payloads{});
  EXPECT_EQ(received(*this, 1), Payloads{"ours"});
}

TEST_P(RemoteContract, ControlMessageReachesAllOrOnlyItsAddressee) {
  send(*this, remote_of(peer_).node_id(), "to the peer");
  send(*this, "no-such-node", "to nobody");
  send(*this, remote_of(*this).node_id(), "to itself");
  send(*this, "", "to all");
  EXPECT_EQ(received(*this, 2), (Payloads{"to itself", "to all"}));
  EXPECT_EQ(received(peer_, 2), (Payloads{"to the peer", "to all"}));
}

TEST_P(RemoteContract, ControlMessagesKeepTheirBytesAndOrder) {
  Payloads sent{"", every_byte(), std::string(300'000, '\n')};
  for (int i = 0; i < 200; ++i) sent.push_back(std::to_string(i));
  for (const std::string& message : sent) {
    parts_of(*this).control->send(remote_of(peer_).node_id(), message, ignore_result);
  }
  EXPECT_TRUE(received(peer_, sent.size()) == sent);
}

TEST_P(RemoteContract, DrainEndsAfterTheCallsBeforeIt) {
  constexpr int kCalls = 300;
  const auto succeeded = std::make_shared<std::atomic<int>>(0);
  for (int i = 0; i < kCalls; ++i) {
    broker().publish("c" + std::to_string(i), {.data = "1"}, {.retention = kRetention},
                     [succeeded](const auto& result) { *succeeded += result ? 1 : 0; });
  }
  RemoteEngine& remote = remote_of(*this).remote();
  EXPECT_EQ(outcome_of<int>([&](const auto& done) {
              remote.drain([done, succeeded](Done) { done(succeeded->load()); });
            }),
            kCalls);
  EXPECT_EQ(remote.unhealthy_reason(), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(Engines, RemoteContract, redis_and({kNats}),
                         ::testing::PrintToStringParamName{});

/// What a remote engine keeps for all nodes. Only Redis keeps anything.
class SharedStateContract : public RemoteContract {
 protected:
  using IfPresent = RecordStore::IfPresent;
  using Table = std::map<std::string, std::pair<std::string, std::int64_t>>;
  using Buckets = std::vector<config::Bucket>;

  static constexpr auto kTwoThirds = RedisTestEngine::kPresenceTtl * 2 / 3;

  RedisTestEngine& redis() { return static_cast<RedisTestEngine&>(engine()); }

  void put(const RecordStore::Record& record, IfPresent if_present = IfPresent::replace) {
    outcome_of<Done>(
        [&](const auto& done) { parts_of(*this).records->put(record, if_present, done); });
  }

  RecordStore::Page page_at(std::string_view cursor) {
    return outcome_of<RecordStore::Page>(
        [&](const auto& done) { parts_of(peer_).records->read(cursor, done); });
  }

  /// Reads all records through the peer.
  Table records() {
    Table table;
    RecordStore::Page page;
    do {
      page = page_at(page.next);
      EXPECT_LT(page.records.size(), 2000);
      for (const auto& [key, value, expire_at] : page.records) table[key] = {value, expire_at};
    } while (!page.next.empty());
    return table;
  }

  /// How many of twenty tries, made at once on both nodes, get a token.
  int tokens(const Buckets& buckets, std::string_view account = "ann") {
    constexpr int kTries = 20;
    const auto results = std::make_shared<Inbox<EngineResult<bool>>>();
    for (int i = 0; i < kTries; ++i) {
      EngineDriver& node = i % 2 == 0 ? *this : peer_;
      parts_of(node).buckets->take(account, buckets,
                                   [results](const auto& got) { results->put(got); });
    }
    int taken = 0;
    for (const EngineResult<bool>& got : results->take(kTries)) taken += *got ? 1 : 0;
    return taken;
  }

  const std::int64_t now_ = SystemClock{}.unix_seconds();
};

TEST_P(SharedStateContract, NodesShareStreamsKeysAndVersions) {
  const PublishOptions keyed{.retention = kRetention, .idempotency_key = "k"};
  const auto first = publish({.data = "1", .version = 5}, keyed);
  EXPECT_EQ(peer_.publish({.data = "2"}, keyed), first);
  EXPECT_EQ(peer_.publish({.data = "3", .version = 5}, {.retention = kRetention}), first);
  EXPECT_EQ(peer_.store(), (proto::StreamPosition{2, first.epoch}));
  EXPECT_EQ(delivered(), (Payloads{"1", "{}"}));

  EngineDriver newcomer{redis().make_peer()};
  const HistoryPage page = newcomer.history();
  EXPECT_EQ(offsets_in(page), (Offsets{1, 2}));
  EXPECT_EQ(page.top.epoch, first.epoch);
}

TEST_P(SharedStateContract, NoExpiredEntryIsSeenHoweverManyThereAre) {
  for (const bool counts_first : {false, true}) {
    for (int i = 0; i < 600; ++i)
      presence().add(kChannel, {.client = std::to_string(i)}, ignore_result);
    add_presence({.client = "stays"});
    engine().advance_time(kTwoThirds);
    add_presence({.client = "stays"});
    engine().advance_time(kTwoThirds);

    EXPECT_EQ(counts_first ? clients_and_users().first : present().size(), 1);
  }
}

TEST_P(SharedStateContract, APresenceListStartsAgainWithTheCursorOfAnotherServer) {
  for (std::size_t i = 0; i < 3 * PresencePage::kClients; ++i) {
    presence().add(kChannel, {.client = std::to_string(i)}, ignore_result);
  }
  add_presence({.client = "last"});
  const auto cursor_after = [this](const std::string& cursor) {
    return outcome_of<PresencePage>([&](const auto& done) {
             presence().list(kChannel, cursor, PresencePage::kClients, done);
           })
        .next;
  };
  const std::string second_page = cursor_after("");

  EXPECT_NE(cursor_after(second_page), second_page);
  EXPECT_EQ(cursor_after("another" + second_page), second_page);
}

TEST_P(SharedStateContract, PresenceExpiresUnlessRenewed) {
  const proto::ClientInfo renewed{.user = "ann", .client = "c1"};
  add_presence(renewed);
  peer_.add_presence({.user = "ann", .client = "c2"});
  peer_.add_presence({.user = "bob", .client = "c3"});
  engine().advance_time(kTwoThirds);
  EXPECT_EQ(clients_and_users(), Counts(3, 2));

  add_presence(renewed);
  engine().advance_time(kTwoThirds);
  EXPECT_EQ(peer_.clients_and_users(), Counts(1, 1));
  EXPECT_EQ(peer_.present(), (PresenceList{{"c1", renewed}}));

  engine().advance_time(kTwoThirds);
  EXPECT_TRUE(present().empty());
  EXPECT_EQ(clients_and_users(), Counts(0, 0));
}

TEST_P(SharedStateContract, RecordIsReplacedOrKeptAsAsked) {
  EXPECT_EQ(records(), Table{});
  put({"a", "first", now_ + 3600});
  put({"b", "first"}, IfPresent::keep);
  put({"a", "second"});
  put({"b", "second", now_ + 3600}, IfPresent::keep);
  put({every_byte(), every_byte(), now_ + 7200});
  put({"empty", ""});
  EXPECT_EQ(records(), (Table{{"a", {"second", 0}},
                              {"b", {"first", 0}},
                              {"empty", {"", 0}},
                              {every_byte(), {every_byte(), now_ + 7200}}}));
}

TEST_P(SharedStateContract, ExpiredRecordIsNeitherReadNorKept) {
  put({"a", "for ever"});
  put({"a", "expired", now_ - 1});
  put({"b", "expired", now_ - 1});
  put({"b", "new"}, IfPresent::keep);
  EXPECT_EQ(records(), (Table{{"b", {"new", 0}}}));
}

TEST_P(SharedStateContract, PagesHoldEveryRecord) {
  Table written;
  for (int i = 0; i < 2500; ++i) {
    const std::string key = std::to_string(i);
    written[key] = {key, 0};
    parts_of(*this).records->put({key, key}, IfPresent::replace, ignore_result);
  }
  put({"0", "0"});
  EXPECT_TRUE(records() == written);
}

TEST_P(SharedStateContract, BucketIsOneForAllNodesAndRefillsEvenly) {
  const Buckets hourly{{.rate = 6, .interval = 6h}};
  EXPECT_EQ(tokens(hourly), 6);
  EXPECT_EQ(tokens(hourly, "{ann}"), 6);
  engine().advance_time(50min);
  EXPECT_EQ(tokens(hourly), 0);
  engine().advance_time(90min);
  EXPECT_EQ(tokens(hourly), 2);
  engine().advance_time(100h);
  EXPECT_EQ(tokens(hourly), 6);
}

TEST_P(SharedStateContract, RefusalTakesFromNoBucket) {
  const Buckets both{{.rate = 5, .interval = 500h}, {.rate = 3, .interval = 3h}};
  EXPECT_EQ(tokens(both), 3);
  engine().advance_time(3h);
  EXPECT_EQ(tokens(both), 2);
}

TEST_P(SharedStateContract, ChannelsSpreadOverAllMastersAndLeaveNothingBehind) {
  for (int i = 0; i < 40; ++i) {
    const std::string channel = "room:" + std::to_string(i);
    publish({.data = "1"}, {.retention = kRetention, .idempotency_key = "k"}, channel);
    history({}, channel + ":only read");
    add_presence({.user = "ann", .client = "c1"}, channel);
  }
  tokens({{.rate = 1, .interval = 1h}});
  const auto keys_with_owner = [&](RedisServer& master) {
    return std::ranges::count_if(redis().keys_on(master), [](const std::string& key) {
      return key.find("{room:") != key.npos || key.ends_with(".buckets");
    });
  };
  for (RedisServer& master : redis().servers().masters()) EXPECT_GT(keys_with_owner(master), 0);
  engine().advance_time(kRetention.meta_ttl);
  for (RedisServer& master : redis().servers().masters()) EXPECT_EQ(keys_with_owner(master), 0);
}

TEST_P(SharedStateContract, NodeListensOnlyToTheChannelsItServes) {
  const auto listeners = [&] {
    int count = 0;
    for (RedisServer& master : redis().servers().masters()) {
      for (const char* name : {"news", "{news}"}) {  // The second is a Cluster's.
        const std::string topic = redis().config().prefix + ".gyre1.db0.channel." + name;
        count += std::stoi(master.call({"PUBSUB", "NUMSUB", topic}).at(1));
      }
    }
    return count;
  };
  subscribe(kChannel);
  EXPECT_EQ(listeners(), 2);
  broker().unsubscribe(kChannel);
  wait_until("the node to stop listening", [&] { return listeners() == 1; });
  publish({.data = "1"}, {});
  EXPECT_EQ(peer_.delivered(), Payloads{"1"});
}

TEST_P(SharedStateContract, StreamKeepsItsOrderWhenRedisHasForgottenItsScripts) {
  store();
  ASSERT_EQ(delivered(), Payloads{"{}"});
  for (RedisServer& master : redis().servers().masters()) master.call({"SCRIPT", "FLUSH"});

  Payloads sent;
  for (int i = 0; i < 200; ++i) {
    broker().publish(kChannel, {.data = sent.emplace_back(std::to_string(i))},
                     {.retention = kRetention}, ignore_result);
  }
  EXPECT_EQ(payloads_of(events(sent.size())), sent);
}

INSTANTIATE_TEST_SUITE_P(Engines, SharedStateContract, redis_and({}),
                         ::testing::PrintToStringParamName{});

TEST(NatsEngine, SaysThatItKeepsNoHistory) {
  EngineDriver node{kNats.make()};
  EXPECT_EQ(node.store(), proto::StreamPosition{});
  EXPECT_EQ(node.delivered(), EngineDriver::Payloads{"{}"});

  const auto page =
      result_of<HistoryPage>([&](const auto& done) { node.broker().history("a", {}, done); });
  const auto removed =
      result_of<Done>([&](const auto& done) { node.broker().remove_history("a", done); });
  ASSERT_FALSE(page || removed);
  EXPECT_EQ(page.error().kind, EngineError::Kind::not_available);
  EXPECT_EQ(removed.error().kind, EngineError::Kind::not_available);
}

TEST(NatsEngine, InRawModeRefusesToSkipAConnection) {
  EngineDriver node{make_raw_nats_engine()};
  const auto result = result_of<proto::StreamPosition>([&](const auto& done) {
    node.broker().publish(EngineDriver::kChannel, {.data = "1", .excluded_client = "c1"}, {}, done);
  });
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().kind, EngineError::Kind::bad_request);
  EXPECT_EQ(node.delivered(), EngineDriver::Payloads{});
}

TEST(RemoteEngines, OpeningWithNoServerNamesTheAddressAndNotThePassword) {
  const ReservedPort closed;
  const config::Redis redis{
      .shards = {{.seeds = {{"127.0.0.1", closed.number()}}, .data = {"ann", "hunter2"}}}};
  std::array<std::unique_ptr<TestEngine>, 2> engines{
      std::make_unique<RedisTestEngine>(RedisServers::of(Topology::single), redis),
      std::make_unique<NatsTestEngine>(
          config::Nats{.url = "nats://ann:hunter2@127.0.0.1:" + closed.text()})};
  for (auto& engine : engines) {
    std::string cause;
    try {
      const EngineDriver node{std::move(engine)};
    } catch (const std::runtime_error& error) {
      cause = error.what();
    }
    EXPECT_NE(cause.find("127.0.0.1:" + closed.text()), cause.npos) << cause;
    EXPECT_EQ(cause.find("hunter2"), cause.npos) << cause;
  }
}

}  // namespace
}  // namespace gyre::testing
