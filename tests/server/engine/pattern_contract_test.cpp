// What a broker outside the process promises to a pattern.

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/server/engine/engine_factories.hpp"

namespace gyre::testing {
namespace {

using Lines = std::vector<std::string>;

const PublishOptions kPassed{.reaches_patterns = true};
const PublishOptions kStored{.retention = EngineDriver::kRetention, .reaches_patterns = true};

/// Waits for `count` events, and returns "<pattern> <channel>" for each, sorted. A gap has "gap" in
/// place of the channel.
Lines reports_to(EngineDriver& node, std::size_t count) {
  Lines lines;
  for (const ChannelEvent& event : node.events(count)) {
    const bool is_gap = event.kind == ChannelEvent::Kind::gap;
    lines.push_back(event.pattern + ' ' + event.channel + (is_gap ? "gap" : ""));
  }
  std::ranges::sort(lines);
  return lines;
}

/// `*this` follows patterns, and `peer_` publishes. Prefixes end in a dot, as NATS needs.
class PatternContract : public Contract {
 protected:
  void send(std::string_view channel, const PublishOptions& options = kPassed) {
    peer_.publish({.data = "1"}, options, channel);
  }

  /// Requires that nothing more has come of what was published in the channel. A join in
  /// that channel marks the end, since only one channel's events are in order.
  void expect_nothing_more(std::string_view channel) {
    subscribe(channel);
    peer_.broker().publish_join_or_leave(ChannelEvent::Kind::join, channel, {});
    EXPECT_EQ(reports_to(*this, 1), Lines{' ' + std::string{channel}});
    unsubscribe(channel);
  }

  EngineDriver peer_{static_cast<RemoteTestEngine&>(engine()).make_peer()};
};

TEST_P(PatternContract, EachMatchingPatternAndTheChannelGetAPublicationOnce) {
  for (const char* pattern : {"*", "a.*", "a.b.*", "a.b.*", "a.c.*", "b.*"}) follow(pattern);
  subscribe("a.b.1");
  PublishOptions keyed = kPassed;
  keyed.idempotency_key = "k";

  for (const PublishOptions& options : {kPassed, kStored, keyed}) {
    send("a.b.1", options);
    EXPECT_EQ(reports_to(*this, 4), (Lines{" a.b.1", "* a.b.1", "a.* a.b.1", "a.b.* a.b.1"}));
  }
  expect_nothing_more("a.b.1");
}

TEST_P(PatternContract, PublicationArrivesWithItsParts) {
  follow("a.*");
  const proto::Publication sent{.data = every_byte(),
                                .info = {{"ann", "c1", "1", "2"}},
                                .tags = {{"kind", "sport"}},
                                .excluded_client = "c1"};
  peer_.publish(sent, kPassed, "a.");

  const ChannelEvent event = events(1).at(0);
  EXPECT_TRUE(*event.publication == sent);
  EXPECT_EQ(event.channel, "a.");
  EXPECT_GT(event.published_at_ms, 0);
  EXPECT_FALSE(event.reaches_patterns);
}

TEST_P(PatternContract, APrefixIsPlainText) {
  const Lines prefixes{
      "a.",       "?.",   "[a].", "\\a.",    "{a}.",
      "%7Ba%7D.", "a b.", "..",   "1:\r\n.", std::string(kMaxPatternBytes - 2, 'x') + '.'};
  for (const std::string& prefix : prefixes) follow(prefix + '*');
  for (const std::string& prefix : prefixes) {
    const std::string channel = prefix + "{1}: 2";
    send(channel, kStored);
    EXPECT_EQ(reports_to(*this, 1), Lines{std::string{prefix}.append("* ").append(channel)});
    expect_nothing_more(channel);
  }
}

TEST_P(PatternContract, NothingIsMissedOnceSubscribeHasSucceeded) {
  for (int i = 0; i < 40; ++i) {
    const std::string prefix = "room" + std::to_string(i % 4) + '.';
    follow(prefix + '*');
    send(prefix + std::to_string(i));
    EXPECT_EQ(events(1).at(0).channel, prefix + std::to_string(i));
    broker().unsubscribe_pattern(prefix + '*');
  }
}

TEST_P(PatternContract, EachChannelKeepsItsOrder) {
  constexpr int kChannels = 8;
  constexpr int kEach = 40;
  follow("a.*");
  for (int i = 0; i < kChannels * kEach; ++i) {
    peer_.broker().publish("a." + std::to_string(i % kChannels),
                           {.data = std::to_string(i / kChannels)}, i % 3 == 0 ? kStored : kPassed,
                           ignore_result);
  }
  std::map<std::string, int> next;
  for (const ChannelEvent& event : events(kChannels * kEach)) {
    ASSERT_EQ(*event.publication->data, std::to_string(next[event.channel]++));
  }
}

TEST_P(PatternContract, GetsNoJoinsAndNothingAfterUnsubscribing) {
  follow("a.*");
  follow("a.b.*");
  broker().unsubscribe_pattern("a.*");
  follow("other.*");  // Its confirmation comes after the unsubscribe.

  send("a.b.1");
  EXPECT_EQ(reports_to(*this, 1), Lines{"a.b.* a.b.1"});
  expect_nothing_more("a.b.1");
}

INSTANTIATE_TEST_SUITE_P(Engines, PatternContract, redis_and({kNats}),
                         ::testing::PrintToStringParamName{});

class RedisPatterns : public PatternContract {
 protected:
  RedisTestEngine& redis() { return static_cast<RedisTestEngine&>(engine()); }
  std::string topic(std::string_view name) {
    return (redis().config().prefix + ".gyre1.db0.").append(name);
  }
};

TEST_P(RedisPatterns, APrefixMayEndAnywhereAndHoldAStar) {
  for (const char* pattern : {"a*", "a**", "a*b*", "a*b1*", "a?*"}) follow(pattern);
  send("a*b");
  EXPECT_EQ(reports_to(*this, 3), (Lines{"a* a*b", "a** a*b", "a*b* a*b"}));
  expect_nothing_more("a*b");
}

TEST_P(RedisPatterns, OnlyWhatIsPublishedForPatternsReachesThem) {
  follow("a*");
  PublishOptions keyed = kStored;
  keyed.idempotency_key = "k";
  keyed.delta = true;
  send("a", {.retention = kRetention});
  const auto position = peer_.publish({.data = "2", .version = 5}, keyed, "a");
  EXPECT_EQ(position.offset, 2);
  EXPECT_EQ(peer_.publish({.data = "3"}, keyed, "a"), position);
  EXPECT_EQ(peer_.publish({.data = "4", .version = 5}, kStored, "a"), position);

  const std::vector<ChannelEvent> seen = events(1);
  EXPECT_EQ(payloads_of(seen), Payloads{"2"});
  EXPECT_EQ(seen[0].publication->offset, 2);
  EXPECT_EQ(seen[0].previous, nullptr);
  expect_nothing_more("a");
}

TEST_P(RedisPatterns, AnUnreadableCopyIsAGap) {
  follow("a*");
  for (const char* bytes : {"9:a1P", "1:a2P", "1:b1P", "1:a1J", "a"}) {
    redis().servers().masters().front().call({"PUBLISH", topic("pattern.a"), bytes});
    EXPECT_EQ(reports_to(*this, 1), Lines{"a* gap"}) << bytes;
  }
}

TEST_P(RedisPatterns, LeaveNothingInRedis) {
  const auto topics = [&] {
    std::size_t count = 0;
    for (RedisServer& master : redis().servers().masters()) {
      count += master.call({"PUBSUB", "CHANNELS", topic("*.org-")}).size();
    }
    return count;
  };
  follow("org-*");
  EXPECT_GE(topics(), redis().servers().masters().size());
  broker().unsubscribe_pattern("org-*");
  wait_until("the node to stop listening", [&] { return topics() == 0; });
}

INSTANTIATE_TEST_SUITE_P(Engines, RedisPatterns, redis_and({}),
                         ::testing::PrintToStringParamName{});

TEST(RedisPatternCopies, ThoseThatWouldOverrunANodeAreGaps) {
  EngineDriver node{make_engine<RedisTestEngine, Topology::single>()};
  const std::string channel(30, 'a');
  Lines expected;
  for (std::size_t length = 1; length <= channel.size(); ++length) {
    const std::string pattern = channel.substr(0, length) + '*';
    node.follow(pattern);
    // With the channel's own message, the 23rd copy would pass 24 MiB.
    expected.push_back(pattern + ' ' + (length < 23 ? channel : "gap"));
  }
  node.publish({.data = std::string(std::size_t{1} << 20, 'x')}, kPassed, channel);
  EXPECT_EQ(reports_to(node, expected.size()), expected);
}

std::string refusal_of(EngineDriver& node, std::string_view pattern) {
  const auto result =
      result_of<Done>([&](const auto& done) { node.broker().subscribe_pattern(pattern, done); });
  return result || result.error().is_temporary() ? "not refused" : result.error().message;
}

TEST(NatsPatterns, OneThatNoSubjectMatchesIsRefused) {
  EngineDriver node{kNats.make()};
  EXPECT_TRUE(refusal_of(node, "doc:*").starts_with("NATS matches only whole tokens"));
  for (const char* pattern : {"a.*.*", "a.>.*"}) {
    EXPECT_TRUE(refusal_of(node, pattern).starts_with("with NATS, a pattern cannot hold"));
  }
}

TEST(NatsPatterns, AreApartFromAWildcardChannelOfTheSameName) {
  config::Nats config = fresh_nats();
  config.allow_wildcards = true;
  EngineDriver node{std::make_unique<NatsTestEngine>(config)};
  node.subscribe("a.*");
  node.follow("a.*");

  node.publish({.data = "1"}, kPassed, "a.b.c");
  node.publish({.data = "1"}, kPassed, "a.b");
  EXPECT_EQ(reports_to(node, 3), (Lines{" a.*", "a.* a.b", "a.* a.b.c"}));
}

TEST(NatsPatterns, InRawModeReplacementsAreUndone) {
  EngineDriver node{make_raw_nats_engine({{":", "."}, {"#", "_"}})};
  node.follow("*");
  node.follow("doc:v1.2:*");

  node.publish({.data = "1"}, kPassed, "doc:v1.2:a:b#7");
  EXPECT_EQ(reports_to(node, 2), (Lines{"* doc:v1:2:a:b#7", "doc:v1.2:* doc:v1.2:a:b#7"}));
}

TEST(NatsPatterns, AreRefusedWithReplacementsThatCannotBeUndone) {
  for (const config::StringMap& replacements :
       {config::StringMap{{"::", "."}}, config::StringMap{{":", "."}, {"#", "."}}}) {
    EngineDriver node{make_raw_nats_engine(replacements)};
    EXPECT_NE(refusal_of(node, "a.*").find("channel_replacements"), std::string::npos);
  }
}

}  // namespace
}  // namespace gyre::testing
