#include "server/auth/channel_rules.hpp"

#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "tests/support/mentions.hpp"

namespace gyre::testing {
namespace {

class ChannelNames : public ::testing::Test {
 protected:
  /// The name of the channel's namespace, or the code of the refusal.
  std::string resolve(std::string_view channel) const {
    const auto options = rules.resolve(channel);
    return options ? (*options)->name : std::to_string(options.error().error.code);
  }

  config::Config config{
      .channel = {.namespaces = {{.name = "chat", .allow_user_limited_channels = true},
                                 {.name = "digits", .channel_regex = "^[0-9é]+$"},
                                 {.name = "loose", .channel_regex = "x"}}}};
  const ChannelRules rules{config.channel, config.client};
};

TEST_F(ChannelNames, NamespaceIsWhatPrecedesTheFirstBoundary) {
  EXPECT_EQ(resolve("chat:a"), "chat");
  EXPECT_EQ(resolve("chat:"), "chat");
  EXPECT_EQ(resolve("chat:digits:a"), "chat");
  EXPECT_EQ(resolve("$chat:a"), "chat");

  for (const char* channel : {"chat", "$chat", ":chat", "$:chat"}) EXPECT_EQ(resolve(channel), "");
  for (const char* channel : {"other:a", "Chat:a", "$$chat:a", "a#b:c"}) {
    EXPECT_EQ(resolve(channel), "102") << channel;
  }
}

TEST_F(ChannelNames, AreAsciiUnlessARegexJudgesThem) {
  EXPECT_EQ(resolve("chat:a b\x01\x7f"), "chat");
  EXPECT_EQ(resolve("chat:\x80"), "107");
  EXPECT_EQ(resolve("digits:1é"), "digits");
}

TEST_F(ChannelNames, RegexSearchesAllThatFollowsTheNamespace) {
  EXPECT_EQ(resolve("$digits:12"), "digits");
  EXPECT_EQ(resolve("digits:12#ann"), "107");
  EXPECT_EQ(resolve("digits:12\n"), "107");
  EXPECT_EQ(resolve("loose:axb"), "loose");
  EXPECT_EQ(resolve("loose:ab"), "107");
  EXPECT_TRUE(mentions(rules.resolve("loose:ab").error().reason, "channel_regex"));
}

TEST_F(ChannelNames, RegexOutsideNamespacesSeesThePrivatePrefix) {
  config.channel.without_namespace.channel_regex = "^[a-z]+$";
  const ChannelRules strict{config.channel, config.client};

  EXPECT_TRUE(strict.resolve("news"));
  EXPECT_FALSE(strict.resolve("$news"));
}

TEST_F(ChannelNames, InvalidRegexStopsTheStart) {
  config.channel.without_namespace.channel_regex = "(";
  EXPECT_THROW(ChannelRules(config.channel, config.client), std::invalid_argument);
}

TEST_F(ChannelNames, UsersAreListedAfterTheLastBoundaryExactly) {
  EXPECT_TRUE(rules.is_user_limited("chat:a#ann", *rules.find("chat:a")));
  EXPECT_FALSE(rules.is_user_limited("chat:a", *rules.find("chat:a")));
  EXPECT_FALSE(rules.is_user_limited("a#ann", *rules.find("a")));

  EXPECT_TRUE(rules.lists_user("chat:a#ann,bob", "ann"));
  EXPECT_TRUE(rules.lists_user("chat:a#ann,bob", "bob"));
  for (const char* user : {"an", "ann,bob", "Ann", ""}) {
    EXPECT_FALSE(rules.lists_user("chat:a#ann,bob", user)) << user;
  }
  EXPECT_FALSE(rules.lists_user("chat:a#ann, bob", "bob"));
  EXPECT_FALSE(rules.lists_user("chat:a#ann#bob", "ann"));
}

TEST_F(ChannelNames, PersonalChannelIsInItsNamespace) {
  EXPECT_EQ(rules.personal_channel("ann"), "#ann");
  config.client.subscribe_to_user_personal_channel.personal_channel_namespace = "chat";
  EXPECT_EQ(rules.personal_channel("ann"), "chat:#ann");
}

TEST_F(ChannelNames, EveryMarkerCanBeChanged) {
  config.channel.private_prefix = "!!";
  config.channel.namespace_boundary = "//";
  config.channel.user_boundary = "@@";
  config.channel.user_separator = "++";
  config.client.subscribe_to_user_personal_channel.personal_channel_namespace = "chat";

  EXPECT_EQ(resolve("!!digits//1"), "digits");
  EXPECT_EQ(resolve("other:a"), "");
  EXPECT_TRUE(rules.is_private("!!a"));
  EXPECT_FALSE(rules.is_private("$a"));
  EXPECT_TRUE(rules.lists_user("chat//a@@ann++bob", "bob"));
  EXPECT_EQ(rules.personal_channel("ann"), "chat//@@ann");
}

TEST(DataFormat, DecidesWhichPayloadsPass) {
  using enum config::DataFormat;
  config::Config config;
  config::ChannelOptions& options = config.channel.without_namespace;
  const ChannelRules rules{config.channel, config.client};
  const auto results = [&] {
    std::string marks;
    for (const char* data : {"", "[1,tru]", "[1]", " {}"}) {
      const auto refusal = rules.check_data(options, data);
      marks += refusal ? '-' : '+';
      if (!refusal) continue;
      EXPECT_EQ(refusal->error.code, 107U);
      EXPECT_TRUE(mentions(refusal->reason, "publication_data_format"));
    }
    return marks;
  };

  EXPECT_EQ(results(), "-+++");
  config.channel.publication_data_format = json;
  EXPECT_EQ(results(), "--++");
  options.publication_data_format = json_object;
  EXPECT_EQ(results(), "---+");
  options.publication_data_format = binary;
  EXPECT_EQ(results(), "++++");
}

}  // namespace
}  // namespace gyre::testing
