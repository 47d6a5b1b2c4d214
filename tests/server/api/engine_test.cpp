// The API over an engine that is slow or fails, which the memory engine never is.

#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/api/batch.hpp"
#include "server/api/methods.hpp"
#include "server/api/run_in_order.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

/// Holds every publication until the test completes it, and fails every read.
class StalledEngine final : public Broker, public PresenceStore {
 public:
  void publish(std::string_view, proto::Publication, const PublishOptions&,
               EngineCompletion<proto::StreamPosition> done) override {
    if (failing) return done(error);
    held.emplace_back([done, offset = ++published] { done(proto::StreamPosition{offset}); });
  }

  void history(std::string_view, const HistoryQuery&, EngineCompletion<HistoryPage> done) override {
    done(error);
  }
  void remove_history(std::string_view, EngineCompletion<Done> done) override { done(error); }
  void list(std::string_view, std::string_view, std::size_t,
            EngineCompletion<PresencePage> done) override {
    done(error);
  }
  void stats(std::string_view, EngineCompletion<PresenceStats> done) override { done(error); }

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
  EngineError error{"the engine is down"};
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

class ApiEngine : public ::testing::Test, public TestEnvironment {
 protected:
  ApiEngine() : TestEnvironment{open_config(), 1, kTimeSlice} {}

  void send_batch(const std::string& commands, bool parallel = false) {
    body = R"({"commands":[)" + commands + (parallel ? R"(],"parallel":true})" : "]}");
    response = api::respond_to_batch(context, loop, body);
    loops.settle();
  }

  /// Completes what the engine holds, newest first, and says how much that was.
  std::size_t release() {
    const auto held = std::exchange(stalled.held, {});
    for (std::size_t i = held.size(); i > 0; --i) held[i - 1]();
    loops.settle();
    return held.size();
  }

  void expect_replies(const std::string& replies) {
    ASSERT_FALSE(response.running());
    EXPECT_EQ(response.await_resume().body, R"({"replies":[)" + replies + "]}");
  }

  /// Calls a method by name, as a consumer of a queue would.
  api::JsonResult call(std::string_view method, std::string_view parameters) {
    auto running = api::call_method({context, loop, "test"}, api::find_method(method), parameters);
    loops.settle();
    return running.await_resume();
  }

  Loop& loop = loops[0];
  const Loop::Scope scope{loop};
  StalledEngine stalled;
  NodeCore node{config, loops.group, {"node", {&stalled, &stalled}, {}, http_clients}};
  const ApiContext context = node.api_context("name");
  std::string body;
  Async<HttpResponse> response;
};

std::string published_at(std::string_view key, std::size_t offset) {
  return "{\"" + std::string{key} + R"(":{"offset":)" + std::to_string(offset) + "}}";
}

TEST_F(ApiEngine, FailureIsError100AndTellsTheCallerNoMore) {
  const std::string error = R"({"error":{"code":100,"message":"internal server error"}})";
  stalled.failing = true;

  for (const std::string method :
       {"publish", "history", "history_remove", "presence", "presence_stats"}) {
    send_batch("{\"" + method + R"(":{"channel":"a","data":1}})");
    expect_replies(error);
  }
  send_batch(R"({"broadcast":{"channels":["a"],"data":1}})");
  expect_replies(R"({"broadcast":{"responses":[)" + error + "]}}");
}

TEST_F(ApiEngine, AnEngineErrorIsTemporaryOnlyIfARetryMayHelp) {
  using enum EngineError::Kind;
  stalled.failing = true;
  const char* parameters = R"({"channel":"a","channels":["a"],"data":1})";

  for (const EngineError::Kind kind : {failure, full, bad_request, not_available}) {
    stalled.error.kind = kind;
    for (const char* method :
         {"publish", "history", "history_remove", "presence", "presence_stats"}) {
      const api::ApiError error = call(method, parameters).error();
      EXPECT_EQ(error.code, 100U) << method;
      EXPECT_EQ(error.temporary, stalled.error.is_temporary()) << method;
    }
    EXPECT_EQ(call("broadcast", parameters)->has_temporary_failure, stalled.error.is_temporary());
  }
}

TEST_F(ApiEngine, ARefusalIsPermanentEvenWhereItsCodeIs100) {
  const std::tuple<const char*, const char*, unsigned> cases[] = {
      {"no_such_method", "{}", 104},
      {"publish", R"({"channel":"a","data":1} x)", 107},
      {"publish", R"({"channel":"unknown:a","data":1})", 102},
      {"channels", R"({"pattern":"[a"})", 100},
      {"history", R"({"channel":"a","reverse":true,"since":{}})", 100}};
  for (const auto& [method, parameters, code] : cases) {
    const api::ApiError error = call(method, parameters).error();
    EXPECT_EQ(error.code, code) << parameters;
    EXPECT_FALSE(error.temporary) << parameters;
  }
}

TEST(ApiSubscribe, AnExpiryInThePastIsAPermanentError) {
  TestNode node;
  const TestClient client{node};
  node.settle();
  const ApiContext context = node.api_context("name");
  const Loop::Scope scope{node.loops[0]};

  auto subscribing =
      api::subscribe({context, node.loops[0], "subscribe"},
                     {.clients = {.any_user = true}, .channel = "a", .expire_at = 1});
  node.settle();
  ASSERT_FALSE(subscribing.running());
  EXPECT_FALSE(subscribing.await_resume().error().temporary);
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
  expect_replies(list_of(stalled.published, [](auto i) { return published_at("publish", i); }));
}

TEST_F(ApiEngine, BroadcastIsBoundedAndAnswersInOrder) {
  const std::string names = list_of(api::kMaxConcurrency + 1, [](auto) { return "\"a\""; });
  send_batch(R"({"broadcast":{"data":1,"channels":[)" + names + "]}}");

  EXPECT_EQ(release(), api::kMaxConcurrency);
  EXPECT_EQ(release(), 1U);
  expect_replies(R"({"broadcast":{"responses":[)" +
                 list_of(stalled.published, [](auto i) { return published_at("result", i); }) +
                 "]}}");
}

TEST_F(ApiEngine, CancelledRequestIgnoresLateAnswersAndStartsNothingMore) {
  send_batch(publications(2 * api::kMaxConcurrency), true);
  response = {};

  release();
  EXPECT_EQ(stalled.published, api::kMaxConcurrency);
}

}  // namespace
}  // namespace gyre::testing
