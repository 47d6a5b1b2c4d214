// The API over an engine that is slow or fails, which the memory engine never is.

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "server/api/batch.hpp"
#include "server/api/sequence.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/cluster/orders.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/hub/hub.hpp"
#include "server/session/clients.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

/// Holds every publication until the test completes it, and fails all that reads.
class StalledEngine final : public Broker, public PresenceStore {
 public:
  void publish(std::string_view, proto::Publication, const PublishOptions&,
               EngineCompletion<proto::StreamPosition> done) override {
    if (failing) return done(down());
    held.emplace_back([done, offset = ++published] { done(proto::StreamPosition{offset}); });
  }

  void history(std::string_view, const HistoryQuery&, EngineCompletion<HistoryPage> done) override {
    done(down());
  }
  void remove_history(std::string_view, EngineCompletion<Done> done) override { done(down()); }
  void list(std::string_view, std::string_view, EngineCompletion<PresencePage> done) override {
    done(down());
  }
  void stats(std::string_view, EngineCompletion<PresenceStats> done) override { done(down()); }

  // Only subscribers cause these.
  void start(BrokerListener&) override {}
  void subscribe(std::string_view, EngineCompletion<Done>) override {}
  void unsubscribe(std::string_view) override {}
  void publish_join_or_leave(ChannelEvent::Kind, std::string_view,
                             const proto::ClientInfo&) override {}
  void add(std::string_view, const proto::ClientInfo&, EngineCompletion<Done>) override {}
  void remove(std::string_view, std::string_view, EngineCompletion<Done>) override {}

  std::vector<std::function<void()>> held;
  std::uint64_t published = 0;
  bool failing = false;

 private:
  static EngineError down() { return {"the engine is down"}; }
};

class NoIo final : public Reactor {
  void poll() override {}
  void wait(std::optional<TimePoint>) override {}
  void wake() override {}
};

/// `item(1)` to `item(count)`, with commas between.
std::string list_of(std::size_t count, const auto& item) {
  std::string out;
  for (std::size_t i = 1; i <= count; ++i) out.append(i == 1 ? "" : ",").append(item(i));
  return out;
}

std::string publications(std::size_t count) {
  return list_of(count, [](std::size_t) { return R"({"publish":{"channel":"a","data":1}})"; });
}

class ApiEngine : public ::testing::Test {
 protected:
  void send_batch(const std::string& commands, bool parallel = false) {
    body = R"({"commands":[)" + commands + (parallel ? R"(],"parallel":true})" : "]}");
    response = api::respond_to_batch(node, loop, body);
    settle();
  }

  void settle() {
    while (!loop.idle()) loop.turn();
  }

  /// Completes what the engine holds, newest first, and says how much that was.
  std::size_t release() {
    const auto held = std::exchange(engine.held, {});
    for (std::size_t i = held.size(); i > 0; --i) held[i - 1]();
    settle();
    return held.size();
  }

  void expect_replies(const std::string& replies) {
    ASSERT_FALSE(response.running());
    EXPECT_EQ(response.await_resume().body, R"({"replies":[)" + replies + "]}");
  }

  const config::Config config{
      .channel = {.without_namespace = {
                      .presence = true, .history_size = 1, .history_ttl = std::chrono::hours{1}}}};
  const ChannelRules fixed_rules{config.channel, config.client};
  const CurrentRules rules = [this]() -> const ChannelRules& { return fixed_rules; };
  ManualClock clock;
  NoIo reactor;
  LoopGroup loops{clock};
  Loop& loop = loops.add(reactor);
  const Loop::Scope scope{loop};
  StalledEngine engine;
  Hub hub{config.client, loops, engine};
  const ChannelService channels{engine, engine, hub};
  Clients clients{loops};
  Bans bans{clock};
  cluster::Peers peers{{}, loop, "node"};
  cluster::Orders orders{peers, clients};
  cluster::SharedBans shared_bans{bans, clients, peers, nullptr};
  const Reloadable<ApiSettings> settings{loops, std::make_shared<const ApiSettings>()};
  const ApiContext node{settings, clock, rules, channels, hub, clients, peers, orders, shared_bans};
  std::string body;
  Async<HttpResponse> response;
};

std::string published_at(std::string_view key, std::size_t offset) {
  return "{\"" + std::string{key} + R"(":{"offset":)" + std::to_string(offset) + "}}";
}

TEST_F(ApiEngine, FailureIsError100AndTellsTheCallerNoMore) {
  const std::string error = R"({"error":{"code":100,"message":"internal server error"}})";
  engine.failing = true;

  for (const std::string method :
       {"publish", "history", "history_remove", "presence", "presence_stats"}) {
    send_batch("{\"" + method + R"(":{"channel":"a","data":1}})");
    expect_replies(error);
  }
  send_batch(R"({"broadcast":{"channels":["a"],"data":1}})");
  expect_replies(R"({"broadcast":{"responses":[)" + error + "]}}");
}

TEST_F(ApiEngine, BatchWaitsForEachCommandBeforeTheNext) {
  send_batch(publications(3));

  for (int i = 0; i < 3; ++i) EXPECT_EQ(release(), 1U);
  expect_replies(list_of(3, [](std::size_t i) { return published_at("publish", i); }));
}

TEST_F(ApiEngine, ParallelBatchIsBoundedAndAnswersInOrder) {
  send_batch(publications(api::kMaxConcurrency + 1), true);

  EXPECT_EQ(release(), api::kMaxConcurrency);
  EXPECT_EQ(release(), 1U);
  expect_replies(list_of(engine.published, [](auto i) { return published_at("publish", i); }));
}

TEST_F(ApiEngine, BroadcastIsBoundedAndAnswersInOrder) {
  const std::string names = list_of(api::kMaxConcurrency + 1, [](auto) { return "\"a\""; });
  send_batch(R"({"broadcast":{"data":1,"channels":[)" + names + "]}}");

  EXPECT_EQ(release(), api::kMaxConcurrency);
  EXPECT_EQ(release(), 1U);
  expect_replies(R"({"broadcast":{"responses":[)" +
                 list_of(engine.published, [](auto i) { return published_at("result", i); }) +
                 "]}}");
}

TEST_F(ApiEngine, CancelledRequestIgnoresLateAnswersAndStartsNothingMore) {
  send_batch(publications(2 * api::kMaxConcurrency), true);
  response = {};

  release();
  EXPECT_EQ(engine.published, api::kMaxConcurrency);
}

}  // namespace
}  // namespace gyre::testing
