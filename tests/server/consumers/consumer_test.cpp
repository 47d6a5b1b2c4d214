// How a consumer runs its messages, over a broker whose answers the test gives.

#include "server/consumers/consumer.hpp"

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/consumers/attempt.hpp"
#include "server/consumers/metrics.hpp"
#include "server/engine/memory/presence.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using consumers::Message;
using Channels = std::vector<std::string>;

/// Holds every publication until the test answers it. A channel's first letter is its pipeline, and
/// `x` is none.
class HoldingBroker final : public Broker {
 public:
  struct Held {
    std::string channel;
    proto::Publication publication;
    PublishOptions options;
    EngineCompletion<proto::StreamPosition> done;
  };

  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    if (channel.ends_with("refused")) return done(EngineError{"the engine is full"});
    held.push_back({std::string{channel}, std::move(publication), options, std::move(done)});
  }
  std::optional<std::size_t> pipeline_of(std::string_view channel, bool) const override {
    if (channel.starts_with('x')) return std::nullopt;
    return static_cast<std::size_t>(channel.front());
  }
  void remove_history(std::string_view, EngineCompletion<Done> done) override {
    done(EngineError{"the engine is down"});
  }

  void start(BrokerListener&) override {}
  void subscribe(std::string_view, EngineCompletion<Done>) override {}
  void unsubscribe(std::string_view) override {}
  void publish_join_or_leave(ChannelEvent::Kind, std::string_view,
                             const proto::ClientInfo&) override {}
  void history(std::string_view, const HistoryQuery&, EngineCompletion<HistoryPage>) override {}

  std::vector<Held> held;
};

Message publish_to(const std::string& channel, const std::string& data = "1") {
  return {.body = R"({"channel":")" + channel + R"(","data":)" + data + '}', .method = "publish"};
}

/// `channels` is a JSON array.
Message broadcast_to(const std::string& channels) {
  return {.body = R"({"data":1,"channels":)" + channels + '}', .method = "broadcast"};
}

class ConsumerTest : public ::testing::Test, public TestEnvironment {
 protected:
  ConsumerTest() : TestEnvironment{open_config(), 1, kTimeSlice} {}

  void run(TimePoint deadline = TimePoint::max()) {
    running = consumer.run(messages, deadline);
    loops.settle();
  }

  /// Answers what the broker holds, with an error for the channel `failing`, and lists it.
  Channels answer(std::string_view failing = {}) {
    Channels channels;
    for (const HoldingBroker::Held& held : std::exchange(broker.held, {})) {
      channels.push_back(held.channel);
      held.channel == failing ? held.done(EngineError{"down"}) : held.done(proto::StreamPosition{});
    }
    loops.settle();
    return channels;
  }

  /// How many messages the run has finished, once it has ended.
  std::optional<std::size_t> finished() {
    return running.running() ? std::nullopt : std::optional{running.await_resume()};
  }

  std::uint64_t dropped() const { return consumers::dropped_messages.total() - dropped_before; }

  Loop& loop = loops[0];
  const Loop::Scope scope{loop};
  HoldingBroker broker;
  MemoryPresence presence;
  NodeCore core{config, loops.group, {"self", {&broker, &presence}, {}, http_clients}};
  const ApiContext context = core.api_context("self");
  config::Consumer options{.name = "app", .type = config::ConsumerType::kafka};
  consumers::Consumer consumer{options, context, loop};
  const std::uint64_t dropped_before = consumers::dropped_messages.total();
  std::vector<Message> messages;
  Async<std::size_t> running;
};

TEST_F(ConsumerTest, EachMessageIsAStepAfterAllThatReachedTheEngine) {
  messages = {publish_to("a1"), broadcast_to(R"(["a2","unknown:a","a3"])"), publish_to("a4", ""),
              publish_to("a5")};
  run();
  std::vector<std::size_t> predecessors;
  for (const HoldingBroker::Held& held : broker.held) {
    predecessors.push_back(held.options.step.predecessors);
    EXPECT_NE(held.options.step.sequence, nullptr);
    EXPECT_EQ(held.options.step.sequence, broker.held[0].options.step.sequence);
  }
  EXPECT_EQ(predecessors, (std::vector<std::size_t>{0, 1, 1, 3}));
  EXPECT_EQ(finished(), std::nullopt);
  answer();
  EXPECT_EQ(finished(), 4);
  EXPECT_EQ(dropped(), 2);
}

TEST_F(ConsumerTest, AMessageWaitsForThoseThatItCannotShareASequenceWith) {
  messages = {publish_to("a1"), publish_to("a2"), publish_to("b1"),
              publish_to("x1"), publish_to("x2"), broadcast_to(R"(["a3","b2","x3"])"),
              publish_to("a4")};
  run();
  for (const Channels& together :
       std::vector<Channels>{{"a1", "a2"}, {"b1"}, {"x1"}, {"x2"}, {"a3", "b2", "x3"}, {"a4"}}) {
    EXPECT_EQ(answer(), together);
  }
  EXPECT_EQ(finished(), 7);
}

TEST_F(ConsumerTest, AFailureEndsTheRunAndOnlyWhatFailedIsRepeated) {
  messages = {publish_to("x1"), broadcast_to(R"(["x2","x3","x4"])"), publish_to("x5")};
  run();
  answer();
  answer("x3");
  EXPECT_EQ(finished(), 1);
  EXPECT_TRUE(broker.held.empty());
  run();
  EXPECT_EQ(answer(), Channels{"x3"});
  EXPECT_EQ(answer(), Channels{"x5"});
  EXPECT_EQ(finished(), 3);
}

TEST_F(ConsumerTest, NothingFollowsAPublishThatFailsAtOnceOrAFailedCommand) {
  const Message command{.body = R"({"channel":"a"})", .method = "history_remove"};
  for (const Message& failing : {publish_to("a-refused"), command}) {
    messages = {publish_to("a1"), failing, publish_to("a2")};
    run();
    EXPECT_EQ(answer(), Channels{"a1"});
    EXPECT_EQ(finished(), 1);
    EXPECT_EQ(dropped(), 0);
  }
}

TEST_F(ConsumerTest, FullMailboxesPauseItAndNoMessageBeginsAfterTheDeadline) {
  messages = {publish_to("x1"), publish_to("x2")};
  loop.pause_publishers();
  run(loop.now() + 5s);
  EXPECT_TRUE(broker.held.empty());
  loop.resume_publishers();
  loops.settle();
  loops.clock.advance(5s);
  EXPECT_EQ(answer(), Channels{"x1"});
  EXPECT_EQ(finished(), 1);
}

TEST_F(ConsumerTest, WhatIsInFlightIsBoundedInNumberAndInBytes) {
  messages.assign(consumers::Attempt::kMaxInFlight + 1, publish_to("a"));
  run();
  EXPECT_EQ(answer().size(), consumers::Attempt::kMaxInFlight);
  EXPECT_EQ(answer().size(), 1);
  messages.assign(5, publish_to("a", payload_of(api::kPublishBytesInFlight / 4)));
  run();
  EXPECT_EQ(answer().size(), 4);
}

TEST_F(ConsumerTest, AKeyIsDerivedOnlyFromAnIdentityAndOnlyIfThereIsNone) {
  messages = {broadcast_to(R"(["a","a"])"), publish_to("a", R"(1,"idempotency_key":"own")"),
              publish_to("a")};
  messages[0].identity = "first";
  messages[1].identity = "second";
  run();
  std::vector<std::pair<std::string, bool>> keys;
  keys.reserve(broker.held.size());
  for (const HoldingBroker::Held& held : broker.held) {
    keys.emplace_back(held.options.idempotency_key, held.options.is_key_derived);
  }
  EXPECT_EQ(keys, (decltype(keys){
                      {"app:first", true}, {"app:first:1", true}, {"own", false}, {"", false}}));
}

TEST_F(ConsumerTest, InPublicationDataModeTheHeadersSayWhatToPublish) {
  options.kafka.publication_data_mode.enabled = true;
  messages = {{.body = R"( {"method":"publish"} )",
               .method = "disconnect",
               .headers = {{"Centrifugo-Channels", "other"},
                           {"centrifugo-channels", "a1, a2"},
                           {"centrifugo-channels", "other"},
                           {"centrifugo-idempotency-key", "key"},
                           {"centrifugo-delta", "T"},
                           {"centrifugo-version", "18446744073709551615"},
                           {"centrifugo-version-epoch", "epoch"},
                           {"centrifugo-tag-kind", "first"},
                           {"centrifugo-tag-kind", "last"},
                           {"centrifugo-tag-empty", ""}}}};
  run();
  ASSERT_EQ(broker.held.size(), 2);
  const auto [channel, publication, given, done] = broker.held[1];
  EXPECT_EQ(*publication.data, messages[0].body);
  EXPECT_EQ(*publication.tags, (proto::StringMap{{"kind", "last"}}));
  EXPECT_EQ(publication.version, UINT64_MAX);
  EXPECT_EQ(given.idempotency_key + given.version_epoch, "keyepoch");
  EXPECT_TRUE(given.delta);
  EXPECT_EQ(answer(), (Channels{"a1", " a2"}));
}

TEST_F(ConsumerTest, InPublicationDataModeABadHeaderDropsItAndAnEmptyOneIsAbsent) {
  options.kafka.publication_data_mode.enabled = true;
  const auto with = [](const std::string& name, const std::string& value) {
    return Message{.body = "1",
                   .headers = {{"centrifugo-" + name, value}, {"centrifugo-channels", "a"}}};
  };
  messages = {with("channels", ""),  with("delta", "maybe"),
              with("version", "-1"), with("version", "18446744073709551616"),
              with("delta", ""),     with("version", "")};
  run();
  EXPECT_EQ(answer().size(), 2);
  EXPECT_EQ(finished(), 6);
  EXPECT_EQ(dropped(), 4);
}

TEST(ConsumerBackoff, DoublesUpToFiveSeconds) {
  EXPECT_GE(consumers::backoff(1), 20ms);
  EXPECT_LE(consumers::backoff(1), 38ms);
  EXPECT_GE(consumers::backoff(8), 2560ms);
  EXPECT_LE(consumers::backoff(8), 4864ms);
  EXPECT_EQ(consumers::backoff(9), 5s);
  EXPECT_EQ(consumers::backoff(1'000'000), 5s);
}

// Nodes of different releases must derive the same keys. The digest is from Python's hashlib.
TEST(MessageIdentity, IsStableAndKeepsItsPartsApart) {
  EXPECT_EQ(consumers::identity_of({"ab", "c"}), "YAFKNtewWwcw5CqLlvqh");
  EXPECT_NE(consumers::identity_of({"ab", "c"}), consumers::identity_of({"a", "bc"}));
}

}  // namespace
}  // namespace gyre::testing
