// The rules of reading and writing that hold whatever the message.

#include "proto/codec.hpp"

#include <span>

#include <gtest/gtest.h>

#include "tests/proto/wire.hpp"

namespace gyre::proto::testing {
namespace {

using enum Format;
using namespace std::string_literals;

/// What the server makes of an input: each command in its plainest JSON, then any error's cause.
std::string understood(Format format, std::string_view input) {
  CommandReader reader{format, input};
  std::string account;
  for (Command command; reader.next(command) == ReadStatus::message;) {
    account += encoded(json, command);
  }
  return account + std::string{reader.error().cause};
}

std::string publish_line(const std::string& payload) {
  return R"({"publish":{"data":)" + payload + "}}";
}

Raw published(Format format, const std::string& input) {
  return std::get<PublishRequest>(decoded<Command>(format, input).request).data;
}

Push push_of(const Raw& payload) { return {.body = shared({.data = payload})}; }

// Payloads.

TEST(Payload, PassesFromPublisherToSubscriberByteForByte) {
  for (const std::string payload :
       {"123456789012345678901234567890", "1.0", "-0", "1E+999", "null", "false", R"("")",
        R"({"z":1,"a":2,"z":3})", "[ 1 ,\t{ } ]", R"("\u0041\/\n\ud800 <é>&")", "\"\u2028\""}) {
    EXPECT_EQ(published(json, publish_line(" " + payload + " ")), payload);
    EXPECT_EQ(encoded(json, push_of(payload)), R"({"pub":{"data":)" + payload + "}}");
  }
}

TEST(Payload, LosesItsLineEndsInJsonOnly) {
  const Raw payload = "{\r\n  \"a\": \"x\\ny\"\n}\n";
  EXPECT_EQ(encoded(json, push_of(payload)), R"({"pub":{"data":{  "a": "x\ny"}}})");
  EXPECT_EQ(encoded(protobuf, push_of(payload)), sized(len(4, len(4, payload))));
}

TEST(Payload, IsCheckedWhenACommandIsRead) {
  for (const std::string payload :
       {"[1,tru]", "[1,]", "{\"a\"}", "[}", "01", "1.", "'a'", R"("\x")", "\"\t\"", "NaN", ""}) {
    Command command;
    EXPECT_EQ(CommandReader(json, publish_line(payload)).next(command), ReadStatus::malformed)
        << payload;
  }
}

TEST(Payload, ThatIsNotExactlyOneJsonValueNeverReachesAJsonFrame) {
  for (const Raw& bad : {"[1,tru]"s, R"(1,"offset":9)"s, "1}}\n{\"id\":1,\"x\":{\"y\":1"s, "1 2"s,
                         "1\n2"s, "tr\nue"s, "\"a\nb\""s, " "s, "\n"s, "\"\xFF\""s, "1\0"s}) {
    const SubscribeResult recovered{.publications = {shared({.data = "1"}), shared({.data = bad})}};
    const Reply carriers[] = {
        {0, push_of(bad)},
        {0, Push{.body = Message{bad}}},
        {0, Push{.body = Subscribe{.data = bad}}},
        {0, Push{.body = Connect{.data = bad}}},
        {1, ConnectResult{.data = bad}},
        {1, ConnectResult{.subs = {{"a", recovered}}}},
        {1, SubscribeResult{.data = bad}},
        {1, recovered},
        {1, HistoryResult{.publications = recovered.publications}},
        {1, RPCResult{bad}},
    };
    for (const Reply& reply : carriers) {
      SCOPED_TRACE(bad + " in carrier " + std::to_string(&reply - carriers));
      std::string frame = "{}\n";
      EXPECT_FALSE(encode(json, reply, frame));
      EXPECT_EQ(frame, "{}\n");
      EXPECT_NE(encoded(protobuf, reply).find(sized(bad)), std::string::npos);
    }
  }
}

TEST(Payload, InfoThatIsNotJsonIsLeftOutOfAJsonFrame) {
  const Raw bad = "1,\"user\":\"\xFF\"";
  const Push leave{.body = Leave{ClientInfo{.conn_info = bad, .chan_info = "1"}}};

  EXPECT_EQ(encoded(json, Reply{0, leave}),
            R"({"push":{"leave":{"info":{"user":"","client":"","chan_info":1}}}})");
  EXPECT_NE(encoded(protobuf, Reply{0, leave}).find(sized(bad)), std::string::npos);
}

// Several requests in one command.

TEST(Command, RunsTheFirstRequestByRankNotByPosition) {
  const std::pair<std::string, int> ranked[] = {
      {"connect", 4}, {"ping", 11},    {"subscribe", 5},      {"unsubscribe", 6},
      {"publish", 7}, {"presence", 8}, {"presence_stats", 9}, {"history", 10},
      {"rpc", 13},    {"send", 12},    {"refresh", 14},       {"sub_refresh", 15}};
  const auto line = [](const std::string& first, const std::string& second) {
    return "{\"" + first + "\":{},\"" + second + "\":{}}";
  };
  for (std::size_t i = 1; i < std::size(ranked); ++i) {
    const auto& [winner, winner_number] = ranked[i - 1];
    const auto& [loser, loser_number] = ranked[i];
    const std::string alone = "{\"" + winner + "\":{}}";
    EXPECT_EQ(understood(json, line(loser, winner)), alone);
    EXPECT_EQ(understood(json, line(winner, loser)), alone);
    EXPECT_EQ(understood(protobuf, sized(len(loser_number, "") + len(winner_number, ""))), alone);
  }
}

TEST(Command, NotesASendAndALonePing) {
  EXPECT_TRUE(decoded<Command>(json, R"({"rpc":{},"send":{}})").has_send);
  EXPECT_FALSE(decoded<Command>(json, R"({"rpc":{},"send":null})").has_send);
  EXPECT_TRUE(decoded<Command>(json, R"({"id":1,"ping":{}})").only_ping);
  EXPECT_FALSE(decoded<Command>(json, R"({"id":1,"ping":{},"rpc":{}})").only_ping);
}

// Sequences.

TEST(MessageReader, AnEmptyInputIsMalformed) {
  EXPECT_EQ(understood(json, ""), "empty input");
  EXPECT_EQ(understood(protobuf, ""), "empty input");
}

TEST(MessageReader, GivesTheCommandsBeforeABadOneAndThenSaysWhereItIs) {
  CommandReader reader{json, "{\"id\":1}\n{\"id\":x}\n{\"id\":3}"};
  Command command;
  ASSERT_EQ(reader.next(command), ReadStatus::message);
  EXPECT_EQ(command.id, 1U);
  EXPECT_EQ(reader.next(command), ReadStatus::malformed);
  EXPECT_EQ(reader.next(command), ReadStatus::malformed);
  EXPECT_EQ(reader.error().describe(), "expected a number at byte 15");
}

TEST(MessageReader, AnotherCanCarryOnFromItsRest) {
  for (const Format format : {json, protobuf}) {
    const std::string input = encoded(format, Command{1, SendRequest{"1"}}) +
                              (format == json ? "\n" : "") + encoded(format, Command{});
    Command command;
    CommandReader first{format, input};
    ASSERT_EQ(first.next(command), ReadStatus::message);

    CommandReader second{format, first.rest()};
    ASSERT_EQ(second.next(command), ReadStatus::message);
    EXPECT_EQ(encoded(json, command), "{}");
    EXPECT_FALSE(command.has_send);
    EXPECT_EQ(second.next(command), ReadStatus::end);
    EXPECT_EQ(second.next(command), ReadStatus::end);
  }
}

TEST(MessageReader, BoundsTheDepthOfAFilter) {
  // The command and its request take two levels.
  const auto subscribe = [](int levels) {
    FilterNode filter;
    while (--levels > 0) filter = FilterNode{.nodes = {filter}};
    return Command{1, SubscribeRequest{.tf = filter}};
  };
  const Command deepest = subscribe(max_message_depth - 2);
  const Command too_deep = subscribe(max_message_depth - 1);
  for (const Format format : {json, protobuf}) {
    EXPECT_EQ(understood(format, encoded(format, deepest)), encoded(json, deepest));
    EXPECT_EQ(understood(format, encoded(format, too_deep)), "messages nested too deeply");
  }

  std::string line = R"({"subscribe":{"tf":)";
  for (int i = 0; i < 100'000; ++i) line += R"({"nodes":[)";
  EXPECT_EQ(understood(json, line), "messages nested too deeply");
}

// JSON.

TEST(JsonCodec, ReadsOneCommandPerLine) {
  EXPECT_EQ(understood(json, "{\"id\":1}\n{}"), R"({"id":1}{})");
  EXPECT_EQ(understood(json, "{\"id\":1}\n{}\n"), R"({"id":1}{})");
  EXPECT_EQ(understood(json, "{\"id\":1}\r\n {}\r\n"), R"({"id":1}{})");
  EXPECT_EQ(understood(json, "{\"id\":\n1}"), "expected a number");
}

TEST(JsonCodec, RefusesAnEmptyLine) {
  EXPECT_EQ(understood(json, "\n"), "empty line");
  EXPECT_EQ(understood(json, "{}\n\n"), "{}empty line");
  EXPECT_EQ(understood(json, "{}\r\n\r\n{}"), "{}empty line");
}

TEST(JsonCodec, IgnoresWhatFollowsTheFirstValueOnALine) {
  EXPECT_EQ(understood(json, "{\"id\":1}{\"id\":2}\n{\"id\":3} ]["), R"({"id":1}{"id":3})");
}

TEST(JsonCodec, RefusesAValueOfTheWrongType) {
  const std::pair<const char*, const char*> cases[] = {
      {"[]", "expected an object"},
      {"7", "expected an object"},
      {R"({"connect":true})", "expected an object"},
      {R"({"connect":{"subs":[]}})", "expected an object"},
      {R"({"connect":{"headers":{"a":1}}})", "expected a string"},
      {R"({"subscribe":{"channel":7}})", "expected a string"},
      {R"({"subscribe":{"recover":1}})", "expected true or false"},
      {R"({"subscribe":{"tf":{"vals":"a"}}})", "expected an array"},
      {R"({"connect":{},"rpc":{"method":7}})", "expected a string"},
      {R"({"id":"1"})", "expected a number"},
      {R"({"id":2.0})", "expected an integer"},
      {R"({"id":1e2})", "expected an integer"},
  };
  for (const auto& [line, cause] : cases) EXPECT_EQ(understood(json, line), cause) << line;
}

TEST(JsonCodec, TakesAnIntegerOnlyWithinItsFieldsRange) {
  const auto expect_edge = [](const std::string& start, const char* last, const char* beyond) {
    EXPECT_EQ(understood(json, start + last), start + last);
    EXPECT_EQ(understood(json, start + beyond), "integer out of range") << start << beyond;
  };
  expect_edge(R"({"id":)", "4294967295}", "4294967296}");
  expect_edge(R"({"id":)", "1}", "-1}");
  expect_edge(R"({"history":{"limit":)", "2147483647}}", "2147483648}}");
  expect_edge(R"({"history":{"limit":)", "-2147483648}}", "-2147483649}}");
  expect_edge(R"({"subscribe":{"offset":)", "18446744073709551615}}", "18446744073709551616}}");
  expect_edge(R"({"subscribe":{"flag":)", "9223372036854775807}}", "9223372036854775808}}");
  expect_edge(R"({"subscribe":{"flag":)", "-9223372036854775808}}", "-9223372036854775809}}");
}

TEST(JsonCodec, SkipsUnknownKeysButChecksTheirValues) {
  EXPECT_EQ(understood(json, R"({"x":{"id":2,"y":[1e999,"}"]},"id":1,"ping":{"z":null}})"),
            R"({"id":1,"ping":{}})");
  EXPECT_EQ(understood(json, R"({"subscribe":{"joinLeave":true}})"), R"({"subscribe":{}})");
  EXPECT_EQ(understood(json, R"({"x":[1,tru],"id":1})"), "expected a value");
}

TEST(JsonCodec, OfARepeatedKeyTheLastCounts) {
  EXPECT_EQ(understood(json, R"({"id":1,"id":2})"), R"({"id":2})");
  EXPECT_EQ(understood(json, R"({"rpc":{"method":"a"},"rpc":{"data":1}})"),
            R"({"rpc":{"data":1}})");
  EXPECT_EQ(understood(json, R"({"connect":{"headers":{"a":"1","a":"2"}}})"),
            R"({"connect":{"headers":{"a":"2"}}})");
  EXPECT_EQ(understood(json, R"({"connect":{},"connect":null,"rpc":{}})"), R"({"rpc":{}})");
}

TEST(JsonCodec, NullMeansAbsentExceptAsAPayload) {
  EXPECT_EQ(understood(json, R"({"id":null,"connect":null})"), "{}");
  EXPECT_EQ(
      understood(json, R"({"subscribe":{"channel":null,"recover":null,"tf":null,"data":null}})"),
      R"({"subscribe":{"data":null}})");
  EXPECT_EQ(understood(json, R"({"connect":{"subs":{"a":null},"headers":null}})"),
            R"({"connect":{}})");
}

TEST(JsonCodec, MatchesKeysInAnyCaseAndEscapingButLeavesThoseOfMapsAlone) {
  EXPECT_EQ(understood(json, R"({"ID":1,"\u0063onnect":{"Headers":{"X-A":"1","x-a":"2"}}})"),
            R"({"id":1,"connect":{"headers":{"X-A":"1","x-a":"2"}}})");
}

TEST(JsonCodec, ReadsInvalidUtf8InAStringButNeverWritesIt) {
  const auto command = decoded<Command>(json, "{\"presence\":{\"channel\":\"a\xFF\"}}");
  EXPECT_EQ(std::get<PresenceRequest>(command.request).channel, "a\xFF");
  EXPECT_EQ(encoded(json, command), R"({"presence":{"channel":"a\ufffd"}})");
}

TEST(JsonCodec, UsersTextStaysWithinItsString) {
  const std::string text = "\"},\n{<";
  EXPECT_EQ(encoded(json, Push{.channel = text, .body = shared({.tags = {{text, text}}})}),
            R"({"channel":"\"},\n{\u003c","pub":{"tags":{"\"},\n{\u003c":"\"},\n{\u003c"}}})");
}

TEST(JsonCodec, ARequestByItselfMaySpanLinesButMustBeAllOfTheInput) {
  ConnectRequest request{.token = "left over"};
  EXPECT_FALSE(decode(json, "{\n  \"name\": \"js\"\n}\n", request));
  EXPECT_EQ(encoded(json, request), R"({"name":"js"})");
  EXPECT_EQ(decode(json, "{} {}", request).value().cause, "text after the value");
  EXPECT_EQ(decode(json, "", request).value().cause, "expected an object");
}

// Protobuf.

TEST(ProtobufCodec, ReadsMessagesOneAfterAnother) {
  EXPECT_EQ(understood(protobuf, sized(num(1, 1)) + '\0' + sized(num(1, 2))),
            R"({"id":1}{}{"id":2})");
}

TEST(ProtobufCodec, AppendsLengthsOfEveryWidth) {
  for (const std::size_t edge : {128, 16'384}) {
    for (std::size_t size = edge - 8; size <= edge; ++size) {
      const Raw payload(size, '\xFF');
      const std::string bytes = sized(len(7, len(2, payload)));
      std::string out = "before";
      ASSERT_TRUE(encode(protobuf, Command{0, PublishRequest{.data = payload}}, out));
      EXPECT_EQ(out, "before" + bytes);
      EXPECT_EQ(published(protobuf, bytes), payload);
    }
  }
}

TEST(ProtobufCodec, SkipsUnknownFieldsOfEveryWireType) {
  const std::string unknown = num(90, UINT64_MAX) + varint(91 * 8 + 1) + "12345678" +
                              len(92, "\xFF") + varint(93 * 8 + 5) + "1234";
  const std::string header = len(6, unknown + len(2, "v") + len(1, "k"));
  EXPECT_EQ(understood(protobuf, sized(unknown + num(1, 7) + len(4, header + unknown))),
            R"({"id":7,"connect":{"headers":{"k":"v"}}})");
}

TEST(ProtobufCodec, AFieldThatComesAgainReplacesAScalarAndMergesIntoAMessage) {
  EXPECT_EQ(understood(protobuf,
                       sized(num(1, 1) + len(13, len(2, "m")) + num(1, 2) + len(13, len(1, "[]")))),
            R"({"id":2,"rpc":{"data":[],"method":"m"}})");
}

TEST(ProtobufCodec, AMapEntryMayLackItsKeyOrItsValue) {
  EXPECT_EQ(understood(protobuf, sized(len(4, len(3, len(1, "a")) + len(6, len(2, "v"))))),
            R"({"connect":{"subs":{"a":{}},"headers":{"":"v"}}})");
}

TEST(ProtobufCodec, DoesNotCheckStringsForUtf8) {
  const std::string bytes = sized(len(8, len(1, "\xFF\0"s)));
  EXPECT_EQ(encoded(protobuf, decoded<Command>(protobuf, bytes)), bytes);
}

TEST(ProtobufCodec, RefusesALengthThatRunsPastTheInputHoweverLarge) {
  for (const std::uint64_t size : {3ULL, 1ULL << 31, (1ULL << 32) + 2, 1ULL << 63, ~0ULL}) {
    const std::string overlong = varint(size) + num(1, 1);
    EXPECT_EQ(understood(protobuf, '\0' + overlong), "{}length runs past the end");
    EXPECT_EQ(understood(protobuf, sized(len(7, "\x12" + overlong))), "length runs past the end");
  }
}

TEST(ProtobufCodec, AFieldCannotReachOutOfItsMessage) {
  const std::string more = sized(len(90, "plenty of bytes after it"));
  EXPECT_EQ(understood(protobuf, sized(len(8, "\x0A\x02x")) + more), "length runs past the end");
  EXPECT_EQ(understood(protobuf, sized("\x08\x80") + more), "varint cut short or too long");
}

TEST(ProtobufCodec, RefusesWhatIsNotProtobuf) {
  const std::pair<std::string, const char*> cases[] = {
      {"\x80", "varint cut short or too long"},
      {sized("\x08" + std::string(10, '\x80') + "\x01"), "varint cut short or too long"},
      {sized(num(0, 1)), "invalid field number"},
      {sized(num((1ULL << 32) + 1, 1)), "invalid field number"},
      {sized(len(1, "x")), "wrong wire type for the field"},
      {sized(num(4, 0)), "wrong wire type for the field"},
      {sized(varint(90 * 8 + 7)), "unknown wire type"},
      {sized(varint(90 * 8 + 1) + "1234567"), "length runs past the end"},
      {R"({"id":1,"connect":{}})", "length runs past the end"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_EQ(understood(protobuf, bytes), cause);
}

TEST(PresenceEncoder, ItsPartsMakeTheSameBytesAsAWholeReply) {
  const std::vector<ClientInfo> clients{{.user = "<\xff>", .client = "a", .conn_info = "not JSON"},
                                        {.client = "b", .chan_info = std::string(200, '1')}};
  for (const Format format : {json, protobuf}) {
    for (std::size_t count = 0; count <= clients.size(); ++count) {
      PresenceEncoder encoder{format};
      PresenceResult whole;
      for (const ClientInfo& client : std::span{clients}.first(count)) {
        encoder.add(client);
        whole.presence[client.client] = client;
      }
      const std::string rest = std::move(encoder).finish();
      for (const std::uint32_t id : {1U, 4'000'000'000U}) {
        std::string expected;
        ASSERT_TRUE(encode(format, Reply{id, whole}, expected));
        EXPECT_EQ(PresenceEncoder::prefix(format, id, rest.size()) + rest, expected);
      }
    }
  }
}

}  // namespace
}  // namespace gyre::proto::testing
