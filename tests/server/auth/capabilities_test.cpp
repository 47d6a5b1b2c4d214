#include "server/auth/capabilities.hpp"

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "server/auth/channel_rules.hpp"
#include "tests/support/mentions.hpp"

namespace gyre::testing {
namespace {

std::string caps_entry(std::string_view match, std::string_view channels,
                       std::string_view allow = R"("sub")") {
  std::string json = R"({"match":")";
  json.append(match).append(R"(","channels":[)").append(channels);
  return json.append(R"(],"allow":[)").append(allow).append("]}");
}

std::string numbered_channels(std::size_t count) {
  std::string list = R"("doc:org-0:[a-z]+")";
  for (std::size_t i = 1; i < count; ++i) list += R"(,"doc:org-)" + std::to_string(i) + ":[a-z]+\"";
  return list;
}

class Caps : public ::testing::Test {
 protected:
  static config::Config make_config() {
    config::Config made;
    made.channel.namespaces = {
        {.name = "doc", .allow_wildcards = true, .allow_user_limited_channels = true},
        {.name = "plain"}};
    made.client.subscribe_to_user_personal_channel.enabled = true;
    made.client.subscribe_to_user_personal_channel.personal_channel_namespace = "plain";
    return made;
  }

  CapabilitySet granted(const std::string& entries, std::string_view channel,
                        std::string_view user = "ann") const {
    const ChannelRules rules{config.channel, config.client, broker};
    const auto caps = ChannelCapabilities::parse('[' + entries + ']');
    if (caps) return caps->in(channel, user, rules, *rules.find(channel));
    ADD_FAILURE() << caps.error();
    return {};
  }

  bool opens(std::string_view match, const std::string& text, std::string_view channel,
             std::string_view user = "ann") const {
    return granted(caps_entry(match, '"' + text + '"'), channel, user).has(Capability::subscribe);
  }

  static std::string problem_with(const std::string& json) {
    const auto caps = ChannelCapabilities::parse(json);
    return caps ? "" : caps.error();
  }

  const config::Config config = make_config();
  BrokerTraits broker;
};

TEST_F(Caps, EntriesAddUpInAnyOrder) {
  using enum Capability;
  const std::string broad = caps_entry("wildcard", R"("doc:*")", R"("sub")");
  const std::string narrow = caps_entry("", R"("doc:1")", R"("pub","hst")");
  const std::string nothing = caps_entry("regex", R"("doc:.")", "");
  const CapabilitySet all{subscribe, publish, history};
  EXPECT_EQ(granted(broad + ',' + narrow + ',' + nothing, "doc:1"), all);
  EXPECT_EQ(granted(nothing + ',' + narrow + ',' + broad, "doc:1"), all);
  EXPECT_EQ(granted(broad + ',' + narrow, "doc:2"), CapabilitySet{subscribe});
}

TEST_F(Caps, OnlyTheStarIsSpecialInAWildcard) {
  EXPECT_TRUE(opens("wildcard", "doc:*", "doc:"));
  EXPECT_TRUE(opens("wildcard", "*:org-1:*:x", "doc:org-1:a:b:x"));
  EXPECT_TRUE(opens("wildcard", "doc:[a]?", "doc:[a]?"));
  EXPECT_FALSE(opens("wildcard", "doc:[a]?", "doc:ab"));
  EXPECT_FALSE(opens("wildcard", "doc:org-1:*", "doc:org-10:a"));
  EXPECT_FALSE(opens("wildcard", "doc:a*a", "doc:a"));
  EXPECT_FALSE(opens("exact", "plain:*", "plain:a"));
}

TEST_F(Caps, ARegexMustMatchTheWholeName) {
  EXPECT_TRUE(opens("regex", "doc:org-4", "doc:org-4"));
  EXPECT_FALSE(opens("regex", "doc:org-4", "doc:org-42"));
  EXPECT_FALSE(opens("regex", "org-4|x", "doc:org-4"));
}

TEST_F(Caps, APrivateChannelTakesAnEntryThatStartsWithThePrefix) {
  EXPECT_FALSE(opens("wildcard", "*", "$doc:a"));
  EXPECT_FALSE(opens("regex", ".*", "$doc:a"));
  EXPECT_FALSE(opens("regex", "$|.*", "$doc:a"));
  EXPECT_FALSE(opens("regex", R"(\\$doc:x|.*:a)", "$doc:a"));
  EXPECT_FALSE(opens("regex", R"(\\$?doc:a)", "$doc:a"));
  EXPECT_TRUE(opens("regex", R"(\\$.*)", "$doc:a"));
  EXPECT_TRUE(opens("wildcard", "$doc:*", "$doc:a"));
  EXPECT_TRUE(opens("regex", R"(^\\$doc:.*$)", "$doc:a"));
  EXPECT_TRUE(opens("exact", "$doc:a", "$doc:a"));
}

TEST_F(Caps, TheListOfUsersHoldsUnlessTheChannelIsNamed) {
  EXPECT_TRUE(opens("wildcard", "doc:*", "doc:a#bob,ann"));
  EXPECT_FALSE(opens("wildcard", "doc:*", "doc:a#bob"));
  EXPECT_FALSE(opens("regex", "doc:.*#bob", "doc:a#bob"));
  EXPECT_FALSE(opens("wildcard", "$doc:*", "$doc:a#bob"));
  EXPECT_FALSE(opens("wildcard", "doc:*", "doc:a#bob,", ""));
  EXPECT_TRUE(opens("exact", "doc:a#bob", "doc:a#bob"));

  // This namespace has no user-limited channels, but it has the personal ones.
  EXPECT_TRUE(opens("wildcard", "plain:*", "plain:a#bob"));
  EXPECT_TRUE(opens("wildcard", "plain:*", "plain:#ann"));
  EXPECT_FALSE(opens("wildcard", "plain:*", "plain:#bob"));
}

TEST_F(Caps, APatternTakesAWildcardThatCoversAllOfIt) {
  EXPECT_TRUE(opens("wildcard", "doc:org-1:*", "doc:org-1:*"));
  EXPECT_TRUE(opens("wildcard", "*:org-1:*", "doc:org-1:a*"));
  EXPECT_FALSE(opens("wildcard", "doc:org-1:*", "doc:org-1*"));
  EXPECT_FALSE(opens("wildcard", "doc:*:public", "doc:a:public*"));
  EXPECT_FALSE(opens("exact", "doc:*", "doc:*"));
  EXPECT_FALSE(opens("regex", "doc:.", "doc:*"));
}

TEST_F(Caps, ANameThatNatsTakesForAWildcardMustBeNamed) {
  EXPECT_TRUE(opens("regex", "plain:a..", "plain:a.>"));
  broker.has_own_wildcards = true;
  EXPECT_FALSE(opens("regex", "plain:a..", "plain:a.>"));
  EXPECT_FALSE(opens("wildcard", "plain:*", "plain:a.*"));
  EXPECT_TRUE(opens("exact", "plain:a.>", "plain:a.>"));
}

TEST_F(Caps, AMalformedEntryIsNamedWithItsCause) {
  for (const auto& [json, cause] :
       {std::pair{R"({})", "expected an array"},
        {R"([{},1])", "entry 2: "},
        {R"([{"channels":"a"}])", R"(entry 1: member "channels" is malformed)"},
        {R"([{"channels":[""]}])", "a channel is empty"},
        {R"([{"channels":["a\ud800"]}])", "lone surrogate"},
        {R"([{"match":"glob"}])", R"("glob", not exact, wildcard or regex)"},
        {R"([{"allow":["publish"]}])", R"("publish" is not sub, pub, hst or prs)"},
        {R"([{"deny":["sub"]}])", R"(member "deny" is not channels, match or allow)"},
        {R"([{"allow":[],"allow":["sub"]}])", "occurs twice"},
        {R"([{"channels":["a)|(b"],"match":"regex"}])", R"(the regex "a)|(b" is invalid)"}}) {
    EXPECT_TRUE(mentions(problem_with(json), cause)) << json;
  }
}

TEST_F(Caps, TheirNumberAndSizeAreBounded) {
  const auto with = [](std::string_view match, const std::string& channels) {
    return problem_with('[' + caps_entry(match, channels) + ']');
  };
  EXPECT_EQ(with("wildcard", numbered_channels(1024)), "");
  EXPECT_TRUE(mentions(with("wildcard", numbered_channels(1025)), "more than 1024 channels"));
  EXPECT_EQ(with("regex", numbered_channels(128)), "");
  EXPECT_TRUE(mentions(with("regex", numbered_channels(129)), "more than 128 regexes"));
  EXPECT_EQ(with("exact", '"' + std::string(1024, 'a') + '"'), "");
  EXPECT_TRUE(mentions(with("exact", '"' + std::string(1025, 'a') + '"'), "longer than 1024"));
  EXPECT_TRUE(mentions(with("regex", R"("\\pL{1000}")"), "more than 1024 KiB"));

  std::string uuids = R"("a")";
  for (int i = 0; i < 127; ++i) {
    uuids += R"(,"doc:)" + std::to_string(10'000'000 + 701'531 * i) +
             R"(-8e1c-4b5a-9f3d-7c2e6a1b0d48\\..*")";
  }
  EXPECT_EQ(with("regex", uuids), "");
}

}  // namespace
}  // namespace gyre::testing
