// Long requests and results are handled in steps, between which the loop does its other work. With
// a time slice of zero, each turn takes one step.

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include "server/api/batch.hpp"
#include "server/api/chunked_text.hpp"
#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

std::string repeated(std::string_view text, std::size_t count) {
  std::string out;
  while (count-- > 0) out += text;
  return out;
}

struct ApiSlices : ::testing::Test {
  static config::Config make_config() {
    config::Config config = open_config();
    config.http_api.max_batch_commands = 20'000;
    config.http_api.max_broadcast_channels = 1000;
    return config;
  }

  /// Returns the whole body of the response, and counts the turns until it was there.
  std::string call(const std::string& body, decltype(api::respond_to_batch)* route) {
    const Loop::Scope scope{loop};
    Async<HttpResponse> responding = route(context, loop, body);
    for (turns = 0; responding.running(); ++turns) {
      loop.turn();
      node.engine.catch_up();
    }
    response = responding.await_resume();
    std::string text = response.body;
    for (const std::string& chunk : response.more_body) text += chunk;
    return text;
  }

  std::string batch(const std::string& commands) {
    return call(R"({"commands":[)" + commands + "]}", api::respond_to_batch);
  }

  /// Expects that no step handled more than two chunks of these bytes.
  void expect_steps_for(std::size_t bytes) const {
    EXPECT_GE(turns, bytes / (2 * api::ChunkedText::kChunkBytes));
    EXPECT_GT(turns, 2U);
    for (const std::string& chunk : response.more_body) {
      EXPECT_LE(chunk.size(), 2 * api::ChunkedText::kChunkBytes);
    }
  }

  TestNode node{make_config(), 1, Duration{0}};
  Loop& loop = node.loops[0];
  const ApiContext context = node.api_context("name");
  HttpResponse response;
  std::size_t turns = 0;
};

TEST_F(ApiSlices, ABatchRunsOneCommandAtEachStepAndIsAnsweredInChunks) {
  const std::string error = R"({"error":{"code":104,"message":"not found"}})";

  EXPECT_EQ(batch(repeated("{},", 4999) + "{}"),
            R"({"replies":[)" + repeated(error + ',', 4999) + error + "]}");
  EXPECT_GE(turns, 5000U);
  EXPECT_GT(response.more_body.size(), 2U);
}

TEST_F(ApiSlices, TooManyCommandsAreCountedInSteps) {
  const std::string commands = repeated(R"({"publish":{"channel":"a","data":1}},)", 20'000) + "{}";
  batch(commands);
  EXPECT_EQ(response.status, 400);
  expect_steps_for(commands.size());

  const std::string legacy = repeated(R"({"params":{"channel":"a","data":1}})", 20'001);
  call(legacy, api::respond_to_legacy);
  EXPECT_EQ(response.status, 400);
  expect_steps_for(legacy.size());
}

TEST_F(ApiSlices, TooManyChannelsAreCountedInSteps) {
  const std::string names = repeated(R"("channel",)", 100'000) + "null";

  EXPECT_NE(batch(R"({"broadcast":{"data":1,"channels":[)" + names + "]}}").find("106"),
            std::string::npos);
  expect_steps_for(names.size());
}

TEST_F(ApiSlices, NoShapeOfBodyIsReadInOneStep) {
  const std::string spaces(std::size_t{9} << 20, ' ');
  const struct {
    std::string fields;
    std::string_view answer;
  } cases[] = {{repeated(R"("unknown":1,)", 100'000) + R"("channel":"a","data":1)", "offset"},
               {R"("channel":"a","data":[[)" + spaces + "]]", "Bad Request"},
               {R"("channel":"a","data":[")" + spaces + "\"]", "106"},
               {'"' + spaces + R"(":1)", "Bad Request"}};
  for (const auto& [fields, answer] : cases) {
    EXPECT_NE(batch(R"({"publish":{)" + fields + "}}").find(answer), std::string::npos) << answer;
    expect_steps_for(fields.size());
  }
}

TEST_F(ApiSlices, HistoryIsEncodedInSteps) {
  const std::string data = '"' + std::string(60'000, 'x') + '"';
  const std::string publish = R"({"publish":{"channel":"a","data":)" + data + "}}";
  batch(repeated(publish + ',', 9) + publish);

  const std::string text = batch(R"({"history":{"channel":"a","limit":-1}})");
  EXPECT_EQ(std::ranges::count(text, 'x') / 60'000, 10);
  expect_steps_for(text.size());
}

TEST_F(ApiSlices, ChannelsAreListedOneShardAtEachStepAndComeInOrder) {
  TestClient client{node};
  std::string expected;
  for (int number = 100; number < 200; ++number) {
    const std::string name = "room" + std::to_string(number);
    client.send(proto::SubscribeRequest{.channel = name});
    if (number >= 150) expected += ",\"" + name + R"(":{"num_clients":1})";
  }
  node.settle();

  EXPECT_EQ(batch(R"({"channels":{"pattern":"room1[5-9]?"}})"),
            R"({"replies":[{"channels":{"channels":{)" + expected.substr(1) + "}}}]}");
  EXPECT_GE(turns, Hub::kShardCount);
}

}  // namespace
}  // namespace gyre::testing
