#include "server/engine/nats/protocol.hpp"

#include <set>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "server/engine/nats/servers.hpp"
#include "server/engine/nats/subjects.hpp"

namespace gyre::nats {
namespace {

using Kind = Frame::Kind;

Kind kind_of(std::string_view input) { return take_frame(input).kind; }

TEST(NatsFrames, AMessageIsTakenOnlyOnceItIsWhole) {
  const std::string_view whole = "MSG a.b 7 inbox 6\r\nPING\r\n\r\n";
  for (std::size_t size = 0; size < whole.size(); ++size) {
    std::string_view part = whole.substr(0, size);
    EXPECT_EQ(take_frame(part).kind, Kind::incomplete);
    EXPECT_EQ(part.size(), size);
  }

  std::string_view input = whole;
  const Frame frame = take_frame(input);
  EXPECT_EQ(frame.kind, Kind::message);
  EXPECT_EQ(frame.subject, "a.b");
  EXPECT_EQ(frame.sid, 7U);
  EXPECT_EQ(frame.body, "PING\r\n");
  EXPECT_EQ(input, "");
}

TEST(NatsFrames, WhatNoServerSendsIsMalformed) {
  for (const char* input : {"\r\n", "HTTP/1.1 400\r\n", "MSG a 1\r\n", "MSG a x 0\r\n\r\n",
                            "MSG a 1 -1\r\n", "MSG a 1 1\r\nabc\r\n", "MSG a 1 67108865\r\n"}) {
    EXPECT_EQ(kind_of(input), Kind::malformed) << input;
  }
  EXPECT_EQ(kind_of("MSG a 1 67108864\r\n"), Kind::incomplete);
  EXPECT_EQ(kind_of(std::string(Frame::kMaxLine - 1, 'x')), Kind::incomplete);
  EXPECT_EQ(kind_of(std::string(Frame::kMaxLine, 'x')), Kind::malformed);
}

TEST(NatsServers, EachFormOfUrlIsRead) {
  const auto servers = parse_servers("one, NATS://ann:p@s#s%2C:@two:1/,tls://t%2Fk@[::1]:65535,");
  ASSERT_TRUE(servers);
  ASSERT_EQ(servers->size(), 3U);
  const Server& bare = servers->at(0);
  const Server& with_user = servers->at(1);
  const Server& with_token = servers->at(2);

  EXPECT_EQ(bare.name, "one:4222");
  EXPECT_FALSE(bare.tls);
  EXPECT_EQ(with_user.name, "two:1");
  EXPECT_EQ(with_user.user, "ann");
  EXPECT_EQ(with_user.password, "p@s#s,:");
  EXPECT_EQ(with_token.host, "::1");
  EXPECT_EQ(with_token.token, "t/k");
  EXPECT_TRUE(with_token.tls);
}

TEST(NatsServers, ABadUrlIsRefusedWithoutBeingQuoted) {
  for (const char* url : {" ", "ws://secret@host", "a:secret@", "a:secret@host:65536",
                          "a:1/secret@host", "a:secret%zz@host", "a:secret,secret@host"}) {
    const auto servers = parse_servers(url);
    ASSERT_FALSE(servers) << url;
    EXPECT_EQ(servers.error().message.find("secret"), std::string::npos);
  }
}

TEST(NatsSubjects, EveryNameHasASubjectOfItsOwnThatLeadsBackToIt) {
  const config::Nats config;
  const Subjects subjects{config};
  std::set<std::string> names{""};
  for (int length = 0; length < 4; ++length) {
    for (const std::string& name : std::set{names}) {
      for (const char letter : {'a', '2', '0', '.', '%', ' ', '\n', '\0', '\xFF'})
        names.insert(name + letter);
    }
  }
  for (const std::string& name : names) {
    const Subjects::Result subject = subjects.to_publish(name);
    ASSERT_TRUE(subject) << name;
    ASSERT_EQ(subjects.channel_of(*subject), name);
  }
  EXPECT_EQ(*subjects.to_publish("chat:a b..c"), "centrifugo.gyre1.client.chat:a%20b.%.c");
}

TEST(NatsSubjects, TheLengthIsBounded) {
  const config::Nats config{.raw_mode = {.enabled = true}};
  const Subjects subjects{config};
  EXPECT_TRUE(subjects.to_publish(std::string(Subjects::kMaxLength, 'x')));
  EXPECT_FALSE(subjects.to_publish(std::string(Subjects::kMaxLength + 1, 'x')));
  EXPECT_FALSE(subjects.control(std::string(Subjects::kMaxLength, 'x')));
}

TEST(NatsSubjects, ANodesIdIsOneToken) {
  const config::Nats config;
  EXPECT_EQ(*Subjects{config}.control("a.> \r\n"), "centrifugo.gyre1.node.a%2E%3E%20%0D%0A");
}

TEST(NatsSubjects, RawReplacementsTakeTheLongestMatchInOnePass) {
  const config::Nats config{
      .raw_mode = {.enabled = true,
                   .prefix = "p:",
                   .channel_replacements = {{":", "."}, {"::", "-"}, {".", "_"}, {"!", "*"}}}};
  const Subjects subjects{config};
  EXPECT_EQ(*subjects.to_publish("a:b::c.d"), "p:a.b-c_d");
  EXPECT_FALSE(subjects.to_subscribe("a:!")) << "a replacement made a wildcard";
}

}  // namespace
}  // namespace gyre::nats
