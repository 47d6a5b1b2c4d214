// Every message with every field set, as a value, in JSON and in Protobuf.

#include "proto/messages.hpp"

#include <gtest/gtest.h>

#include "tests/proto/wire.hpp"

namespace gyre::proto::testing {
namespace {

using enum Format;
using namespace std::string_literals;

/// The message is written as these two, and reading either gives back all that the other holds.
template <class Message>
void expect_forms(const Message& message, const std::string& text, const std::string& bytes) {
  SCOPED_TRACE(text);
  EXPECT_EQ(encoded(json, message), text);
  EXPECT_EQ(encoded(protobuf, message), bytes);
  EXPECT_EQ(encoded(protobuf, decoded<Message>(json, text)), bytes);
  EXPECT_EQ(encoded(json, decoded<Message>(protobuf, bytes)), text);
}

/// A field of an envelope, in both encodings.
struct Forms {
  std::string name;
  std::string text;
  std::uint32_t number;
  std::string bytes;
};

void expect_with_id(const auto& envelope, const Forms& field) {
  expect_forms(envelope, R"({"id":9,")" + field.name + "\":" + field.text + "}",
               sized(num(1, 9) + len(field.number, field.bytes)));
}

void expect_request(const decltype(Command::request)& request, const Forms& field) {
  expect_with_id(Command{9, request}, field);
}

void expect_result(const decltype(Reply::body)& result, const Forms& field) {
  expect_with_id(Reply{9, result}, field);
}

/// Both by itself and within a reply.
void expect_push(const decltype(Push::body)& body, const Forms& field) {
  const Push push{.channel = "news", .body = body};
  const std::string text = R"({"channel":"news",")" + field.name + "\":" + field.text + "}";
  const std::string bytes = len(2, "news") + len(field.number, field.bytes);
  expect_forms(push, text, sized(bytes));
  expect_forms(Reply{.body = push}, R"({"push":)" + text + "}", sized(len(4, bytes)));
}

const ClientInfo info{.user = "u", .client = "c", .conn_info = "[1]", .chan_info = "[2]"};
const std::string info_text = R"({"user":"u","client":"c","conn_info":[1],"chan_info":[2]})";
const std::string info_bytes = len(1, "u") + len(2, "c") + len(3, "[1]") + len(4, "[2]");

TEST(Messages, KeepAliveIsAnEmptyEnvelope) {
  expect_forms(Command{}, "{}", "\0"s);
  expect_forms(Reply{}, "{}", "\0"s);
  expect_forms(Push{}, "{}", "\0"s);
}

TEST(Messages, AnEmptyRequestOrResultIsStillPresent) {
  expect_forms(Command{1, ConnectRequest{}}, R"({"id":1,"connect":{}})", "\x04\x08\x01\x22\x00"s);
  expect_forms(Reply{2, UnsubscribeResult{}}, R"({"id":2,"unsubscribe":{}})",
               "\x04\x08\x02\x3a\x00"s);
  expect_request(PingRequest{}, {"ping", "{}", 11, ""});
  expect_request(SubscribeRequest{.tf = FilterNode{}},
                 {"subscribe", R"({"tf":{}})", 5, len(13, "")});
  expect_result(SubscribeResult{}, {"subscribe", "{}", 6, ""});
  expect_result(PublishResult{}, {"publish", "{}", 8, ""});
  expect_result(PingResult{}, {"ping", "{}", 12, ""});
  expect_push(shared({}), {"pub", "{}", 4, ""});
}

TEST(Messages, SomeFieldsAreWrittenInJsonEvenWhenZero) {
  expect_result(PresenceResult{}, {"presence", R"({"presence":{}})", 9, ""});
  expect_result(PresenceStatsResult{},
                {"presence_stats", R"({"num_clients":0,"num_users":0})", 10, ""});
  expect_result(HistoryResult{},
                {"history", R"({"publications":[],"epoch":"","offset":0})", 11, ""});
  expect_push(Join{ClientInfo{}}, {"join", R"({"info":{"user":"","client":""}})", 5, len(1, "")});
}

TEST(Messages, ConnectRequestInACommandAndByItself) {
  const ConnectRequest request{.token = "t",
                               .data = "[1]",
                               .subs = {{"a", {.recover = true}}, {"b", {}}},
                               .name = "js",
                               .version = "5",
                               .headers = {{"h", "v"}}};
  const std::string text = R"({"token":"t","data":[1],"subs":{"a":{"recover":true},"b":{}},)"
                           R"("name":"js","version":"5","headers":{"h":"v"}})";
  const std::string bytes = len(1, "t") + len(2, "[1]") + entry(3, "a", num(3, 1)) +
                            entry(3, "b", "") + len(4, "js") + len(5, "5") + entry(6, "h", "v");
  expect_request(request, {"connect", text, 4, bytes});
  expect_forms(request, text, bytes);
}

TEST(Messages, SubscribeRequest) {
  expect_request(
      SubscribeRequest{.channel = "c",
                       .token = "t",
                       .recover = true,
                       .epoch = "e",
                       .offset = 300,
                       .data = "[1]",
                       .positioned = true,
                       .recoverable = true,
                       .join_leave = true,
                       .delta = "fossil",
                       .flag = 3,
                       .type = 4},
      {"subscribe",
       R"({"channel":"c","token":"t","recover":true,"epoch":"e","offset":300,"data":[1],)"
       R"("positioned":true,"recoverable":true,"join_leave":true,"delta":"fossil","flag":3,)"
       R"("type":4})",
       5,
       len(1, "c") + len(2, "t") + num(3, 1) + len(6, "e") + num(7, 300) + len(8, "[1]") +
           num(9, 1) + num(10, 1) + num(11, 1) + len(12, "fossil") + num(14, 3) + num(15, 4)});
  expect_request(SubscribeRequest{.positioned = true},
                 {"subscribe", R"({"positioned":true})", 5, num(9, 1)});
  expect_request(SubscribeRequest{.join_leave = true},
                 {"subscribe", R"({"join_leave":true})", 5, num(11, 1)});
}

TEST(Messages, Filter) {
  const FilterNode leaf{.key = "k", .cmp = "in", .val = "v", .vals = {"a", ""}};
  expect_request(
      SubscribeRequest{.tf = FilterNode{.op = "or", .nodes = {leaf, {}}}},
      {"subscribe",
       R"({"tf":{"op":"or","nodes":[{"key":"k","cmp":"in","val":"v","vals":["a",""]},{}]}})", 5,
       len(13, len(1, "or") +
                   len(6, len(2, "k") + len(3, "in") + len(4, "v") + len(5, "a") + len(5, "")) +
                   len(6, ""))});
}

TEST(Messages, HistoryRequestWithANegativeLimitOfTenBytes) {
  expect_request(
      HistoryRequest{.channel = "c", .limit = -1, .since = {{5, "e"}}, .reverse = true},
      {"history", R"({"channel":"c","limit":-1,"since":{"offset":5,"epoch":"e"},"reverse":true})",
       10,
       len(1, "c") + "\x38\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01" +
           len(8, num(1, 5) + len(2, "e")) + num(9, 1)});
}

TEST(Messages, OtherRequests) {
  const std::string channel = R"({"channel":"c"})";
  expect_request(UnsubscribeRequest{"c"}, {"unsubscribe", channel, 6, len(1, "c")});
  expect_request(PublishRequest{.channel = "c", .data = "[1]", .type = 1},
                 {"publish", R"({"channel":"c","data":[1],"type":1})", 7,
                  len(1, "c") + len(2, "[1]") + num(3, 1)});
  expect_request(PresenceRequest{"c"}, {"presence", channel, 8, len(1, "c")});
  expect_request(PresenceStatsRequest{"c"}, {"presence_stats", channel, 9, len(1, "c")});
  expect_request(SendRequest{"[1]"}, {"send", R"({"data":[1]})", 12, len(1, "[1]")});
  expect_request(RPCRequest{.data = "[1]", .method = "m"},
                 {"rpc", R"({"data":[1],"method":"m"})", 13, len(1, "[1]") + len(2, "m")});
  expect_request(RefreshRequest{"t"}, {"refresh", R"({"token":"t"})", 14, len(1, "t")});
  expect_request(SubRefreshRequest{.channel = "c", .token = "t", .type = 4},
                 {"sub_refresh", R"({"channel":"c","token":"t","type":4})", 15,
                  len(1, "c") + len(2, "t") + num(3, 4)});
}

TEST(Messages, EmulationRequestHasNoLengthBeforeIt) {
  expect_forms(EmulationRequest{.node = "n", .session = "s", .data = R"("{}\n{}")"},
               R"({"node":"n","session":"s","data":"{}\n{}"})",
               len(1, "n") + len(2, "s") + len(3, R"("{}\n{}")"));
}

TEST(Messages, ConnectResultAndConnectNumberFourFieldsDifferently) {
  const auto filled = [](auto connect) {
    connect.client = "c";
    connect.version = "v";
    connect.expires = true;
    connect.ttl = 60;
    connect.data = "[1]";
    connect.subs["a"].offset = 3;
    connect.ping = 25;
    connect.pong = true;
    connect.session = "s";
    connect.node = "n";
    connect.time = 1'700'000'000'000;
    return connect;
  };
  const auto text = [](const std::string& middle) {
    return R"({"client":"c","version":"v",)" + middle +
           R"(,"ping":25,"pong":true,"session":"s","node":"n","time":1700000000000})";
  };
  const auto bytes = [](const std::string& middle) {
    return len(1, "c") + len(2, "v") + middle + num(7, 25) + num(8, 1) + len(9, "s") +
           len(10, "n") + num(11, 1'700'000'000'000);
  };

  expect_result(filled(ConnectResult{}),
                {"connect", text(R"("expires":true,"ttl":60,"data":[1],"subs":{"a":{"offset":3}})"),
                 5, bytes(num(3, 1) + num(4, 60) + len(5, "[1]") + entry(6, "a", num(9, 3)))});
  expect_push(filled(Connect{}),
              {"connect", text(R"("data":[1],"subs":{"a":{"offset":3}},"expires":true,"ttl":60)"),
               10, bytes(len(3, "[1]") + entry(4, "a", num(9, 3)) + num(5, 1) + num(6, 60))});
  expect_result(ConnectResult{.pong = true}, {"connect", R"({"pong":true})", 5, num(8, 1)});
  expect_push(Connect{.pong = true}, {"connect", R"({"pong":true})", 10, num(8, 1)});
}

TEST(Messages, SubscribeResult) {
  expect_result(SubscribeResult{.ttl = 60,
                                .epoch = "e",
                                .publications = {shared({.offset = 4}), shared({.offset = 5})},
                                .offset = 3,
                                .data = "[1]",
                                .id = 2,
                                .publish_debounce = 50},
                {"subscribe",
                 R"({"ttl":60,"epoch":"e","publications":[{"offset":4},{"offset":5}],"offset":3,)"
                 R"("data":[1],"id":2,"publish_debounce":50})",
                 6,
                 num(2, 60) + len(6, "e") + len(7, num(6, 4)) + len(7, num(6, 5)) + num(9, 3) +
                     len(11, "[1]") + num(14, 2) + num(19, 50)});

  const auto expect_flag = [](const SubscribeResult& result, const std::string& name, int number) {
    expect_result(result, {"subscribe", "{\"" + name + "\":true}", 6, num(number, 1)});
  };
  expect_flag({.expires = true}, "expires", 1);
  expect_flag({.recoverable = true}, "recoverable", 3);
  expect_flag({.recovered = true}, "recovered", 8);
  expect_flag({.positioned = true}, "positioned", 10);
  expect_flag({.was_recovering = true}, "was_recovering", 12);
  expect_flag({.delta = true}, "delta", 13);
}

TEST(Messages, OtherResults) {
  expect_result(Error{.code = 111, .message = "m", .temporary = true},
                {"error", R"({"code":111,"message":"m","temporary":true})", 2,
                 num(1, 111) + len(2, "m") + num(3, 1)});
  expect_result(
      PresenceResult{{{"c", info}}},
      {"presence", R"({"presence":{"c":)" + info_text + "}}", 9, entry(1, "c", info_bytes)});
  expect_result(
      PresenceStatsResult{.num_clients = 3, .num_users = 2},
      {"presence_stats", R"({"num_clients":3,"num_users":2})", 10, num(1, 3) + num(2, 2)});
  expect_result(HistoryResult{.publications = {shared({.data = "1"})}, .epoch = "e", .offset = 7},
                {"history", R"({"publications":[{"data":1}],"epoch":"e","offset":7})", 11,
                 len(1, len(4, "1")) + len(2, "e") + num(3, 7)});
  expect_result(RPCResult{"[1]"}, {"rpc", R"({"data":[1]})", 13, len(1, "[1]")});
  expect_result(RefreshResult{.client = "c", .version = "v", .expires = true, .ttl = 60},
                {"refresh", R"({"client":"c","version":"v","expires":true,"ttl":60})", 14,
                 len(1, "c") + len(2, "v") + num(3, 1) + num(4, 60)});
  expect_result(SubRefreshResult{.expires = true, .ttl = 60},
                {"sub_refresh", R"({"expires":true,"ttl":60})", 15, num(1, 1) + num(2, 60)});
}

TEST(Messages, Publication) {
  expect_push(
      shared({.data = "[0]",
              .info = info,
              .offset = UINT64_MAX,
              .tags = {{"a", "1"}, {"b", ""}},
              .delta = true,
              .time = 5,
              .channel = "c",
              .epoch = "e",
              .version = 6}),
      {"pub",
       R"({"data":[0],"info":)" + info_text +
           R"(,"offset":18446744073709551615,"tags":{"a":"1","b":""},"delta":true,)"
           R"("time":5,"channel":"c","epoch":"e","version":6})",
       4,
       len(4, "[0]") + len(5, info_bytes) + num(6, UINT64_MAX) + entry(7, "a", "1") +
           entry(7, "b", "") + num(8, 1) + num(9, 5) + len(10, "c") + len(14, "e") + num(16, 6)});
}

TEST(Messages, ACompactedPushHasAnIdForItsChannel) {
  expect_forms(Push{.id = 3, .body = shared({.data = "1"})}, R"({"id":3,"pub":{"data":1}})",
               sized(num(1, 3) + len(4, len(4, "1"))));
}

TEST(Messages, OtherPushes) {
  expect_push(Join{info}, {"join", R"({"info":)" + info_text + "}", 5, len(1, info_bytes)});
  expect_push(Leave{info}, {"leave", R"({"info":)" + info_text + "}", 6, len(1, info_bytes)});
  expect_push(Unsubscribe{2500, "r"},
              {"unsubscribe", R"({"code":2500,"reason":"r"})", 7, num(2, 2500) + len(3, "r")});
  expect_push(Message{"[1]"}, {"message", R"({"data":[1]})", 8, len(1, "[1]")});
  expect_push(Subscribe{.recoverable = true, .epoch = "e", .offset = 3, .data = "[1]"},
              {"subscribe", R"({"recoverable":true,"epoch":"e","offset":3,"data":[1]})", 9,
               num(1, 1) + len(4, "e") + num(5, 3) + len(7, "[1]")});
  expect_push(Subscribe{.positioned = true}, {"subscribe", R"({"positioned":true})", 9, num(6, 1)});
  expect_push(Disconnect{3001, "r", true},
              {"disconnect", R"({"code":3001,"reason":"r","reconnect":true})", 11,
               num(1, 3001) + len(2, "r") + num(3, 1)});
  expect_push(Refresh{.expires = true, .ttl = 60},
              {"refresh", R"({"expires":true,"ttl":60})", 12, num(1, 1) + num(2, 60)});
}

}  // namespace
}  // namespace gyre::proto::testing
