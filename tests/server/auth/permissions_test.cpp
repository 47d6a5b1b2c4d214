#include "server/auth/permissions.hpp"

#include <string>

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "tests/support/mentions.hpp"

namespace gyre::testing {
namespace {

using config::ChannelOptions;

constexpr std::string_view kAnonymous;

class Permissions : public ::testing::Test {
 protected:
  ChannelAccess access(std::string_view channel, std::string_view user,
                       bool subscribed = false) const {
    return {rules, options, channel, user, subscribed};
  }

  std::optional<PermissionError> subscribe(std::string_view channel, std::string_view user) const {
    return check_subscribe(access(channel, user));
  }

  std::optional<PermissionError> on_connect(std::string_view channel, std::string_view user) const {
    return check_subscribe_on_connect(rules, channel, user);
  }

  config::Config config;
  ChannelOptions& options = config.channel.without_namespace;
  const ChannelRules rules{config.channel, config.client};
};

::testing::AssertionResult refused(const std::optional<PermissionError>& refusal,
                                   std::uint32_t code, std::string_view cause) {
  if (!refusal) return ::testing::AssertionFailure() << "it is allowed";
  if (refusal->error.code != code) {
    return ::testing::AssertionFailure() << refusal->error.code << ": " << refusal->reason;
  }
  return mentions(refusal->reason, cause);
}

TEST_F(Permissions, SubscribingNeedsAnOptionAndAnonymousUsersNeedTwo) {
  EXPECT_TRUE(refused(subscribe("news", "ann"), 103, "allow_subscribe_for_client"));

  options.allow_subscribe_for_anonymous = true;
  EXPECT_TRUE(refused(subscribe("news", kAnonymous), 103, "allow_subscribe_for_client"));

  options.allow_subscribe_for_client = true;
  EXPECT_FALSE(subscribe("news", kAnonymous));

  options.allow_subscribe_for_anonymous = false;
  EXPECT_FALSE(subscribe("news", "ann"));
  EXPECT_TRUE(refused(subscribe("news", kAnonymous), 103, "allow_subscribe_for_anonymous"));
}

TEST_F(Permissions, NoOptionOpensAPrivateChannel) {
  options.allow_subscribe_for_client = true;
  options.allow_user_limited_channels = true;
  config.client.insecure = true;

  EXPECT_TRUE(refused(subscribe("$news", "ann"), 103, "subscription token"));
  EXPECT_TRUE(refused(subscribe("$news#ann", "ann"), 103, "subscription token"));
  EXPECT_TRUE(refused(on_connect("$news", "ann"), 103, "subscription token"));
}

TEST_F(Permissions, UserLimitedChannelIsOnlyForThoseListed) {
  EXPECT_TRUE(refused(subscribe("chat#ann", "ann"), 103, "allow_subscribe_for_client"));

  options.allow_user_limited_channels = true;
  EXPECT_FALSE(subscribe("chat#ann", "ann"));

  options.allow_subscribe_for_client = true;
  EXPECT_TRUE(refused(subscribe("chat#ann", "bob"), 103, "user-limited"));

  options.allow_user_limited_channels = false;
  EXPECT_FALSE(subscribe("chat#ann", "bob"));
}

TEST_F(Permissions, EmptyItemListsAnonymousUsersOnSubscribeButNotOnConnect) {
  options.allow_user_limited_channels = true;

  EXPECT_FALSE(subscribe("chat#", kAnonymous));
  EXPECT_TRUE(refused(on_connect("chat#", kAnonymous), 103, "anonymous"));
  EXPECT_FALSE(on_connect("chat#ann", "ann"));
}

TEST_F(Permissions, InsecureModeAllowsAnySubscriber) {
  options.allow_user_limited_channels = true;
  config.client.insecure = true;

  EXPECT_FALSE(subscribe("news", kAnonymous));
  EXPECT_FALSE(subscribe("chat#ann", "bob"));
  EXPECT_FALSE(on_connect("chat#ann", kAnonymous));
}

TEST_F(Permissions, ChannelsNamedOnConnectAreCheckedByNameFirst) {
  EXPECT_TRUE(refused(on_connect("nowhere:a", "ann"), 102, "channel.namespaces"));
  EXPECT_TRUE(refused(on_connect("caf\xc3\xa9", "ann"), 107, "channel_regex"));
  EXPECT_TRUE(refused(on_connect("news", "ann"), 103, "allow_subscribe_for_client"));

  options.allow_subscribe_for_client = true;
  EXPECT_FALSE(on_connect("news", "ann"));
}

TEST_F(Permissions, FeatureThatIsOffIsNotAvailableEvenInInsecureMode) {
  config.client.insecure = true;

  EXPECT_TRUE(refused(check_history(access("news", "ann")), 108, "history_size"));
  EXPECT_TRUE(refused(check_presence(access("news", "ann")), 108, "presence"));
}

struct Operation {
  std::string name;
  std::optional<PermissionError> (*check)(const ChannelAccess&);
  bool ChannelOptions::* for_client;
  bool ChannelOptions::* for_subscriber;
  bool ChannelOptions::* for_anonymous;
};

TEST_F(Permissions, PublishHistoryAndPresenceFollowOneRuleInEveryCombination) {
  using O = ChannelOptions;
  const Operation operations[] = {
      {"publish", check_publish, &O::allow_publish_for_client, &O::allow_publish_for_subscriber,
       &O::allow_publish_for_anonymous},
      {"history", check_history, &O::allow_history_for_client, &O::allow_history_for_subscriber,
       &O::allow_history_for_anonymous},
      {"presence", check_presence, &O::allow_presence_for_client, &O::allow_presence_for_subscriber,
       &O::allow_presence_for_anonymous},
  };
  for (const Operation& operation : operations) {
    for (unsigned bits = 0; bits < 64; ++bits) {
      SCOPED_TRACE(operation.name + " " + std::to_string(bits));
      const auto bit = [&](unsigned index) { return (bits >> index & 1U) != 0; };
      options = {.presence = true, .history_size = 1, .history_ttl = std::chrono::seconds{1}};
      const bool for_client = options.*operation.for_client = bit(0);
      const bool for_subscriber = options.*operation.for_subscriber = bit(1);
      const bool for_anonymous = options.*operation.for_anonymous = bit(2);
      const bool insecure = config.client.insecure = bit(3);
      const bool subscribed = bit(4);
      const bool anonymous = bit(5);

      const auto refusal = operation.check(access("$news#bob", anonymous ? "" : "ann", subscribed));

      const bool open = for_client || (for_subscriber && subscribed);
      if (insecure || (open && (!anonymous || for_anonymous))) {
        EXPECT_FALSE(refusal);
      } else {
        const std::string option = "allow_" + operation.name + "_for_";
        EXPECT_TRUE(refused(refusal, 103, option + (open ? "anonymous" : "client")));
      }
    }
  }
}

TEST(TokenBinding, MustBeTheChannelUserAndConnectionThatTheTokenNames) {
  SubscriptionClaims claims;
  claims.channel = "$a";
  const auto check = [&](std::string_view channel, std::string_view user, std::string_view client) {
    return check_token_binding(claims, channel, user, client).value_or("");
  };

  EXPECT_EQ(check("$a", kAnonymous, "c1"), "");
  EXPECT_TRUE(mentions(check("a", kAnonymous, "c1"), "\"channel\""));
  EXPECT_TRUE(mentions(check("$a", "ann", "c1"), "\"sub\""));

  claims.user = "ann";
  claims.client = "c1";
  EXPECT_EQ(check("$a", "ann", "c1"), "");
  EXPECT_TRUE(mentions(check("$a", kAnonymous, "c1"), "\"sub\""));
  EXPECT_TRUE(mentions(check("$a", "ann", "c2"), "\"client\""));
}

using Features = Permissions;

TEST_F(Features, OverrideReplacesOnlyTheOptionsItNames) {
  options = {.presence = true, .join_leave = true, .force_recovery = true};

  EXPECT_EQ(subscription_features("news", options, {}),
            (SubscriptionFeatures{.presence = true, .emit_join_leave = true, .recoverable = true}));
  EXPECT_EQ(
      subscription_features("news", options, {.presence = false, .force_push_join_leave = true}),
      (SubscriptionFeatures{
          .emit_join_leave = true, .push_join_leave = true, .recoverable = true}));
  EXPECT_EQ(subscription_features(
                "news", options,
                {.join_leave = false, .force_recovery = false, .force_positioning = true}),
            (SubscriptionFeatures{.presence = true, .positioned = true}));
}

TEST_F(Features, RequestForAPositionNeedsItsOptionOrHistoryPermission) {
  const auto granted = [&](std::string_view user) {
    return subscription_features(access("news", user), {},
                                 {.positioned = true, .recoverable = true});
  };
  EXPECT_EQ(granted("ann"), SubscriptionFeatures{});

  options = {.allow_positioning = true};
  EXPECT_EQ(granted("ann"), SubscriptionFeatures{.positioned = true});

  options = {.allow_recovery = true};
  EXPECT_EQ(granted("ann"), SubscriptionFeatures{.recoverable = true});

  options = {.allow_history_for_subscriber = true};
  EXPECT_EQ(granted("ann"), (SubscriptionFeatures{.positioned = true, .recoverable = true}));
  EXPECT_EQ(granted(kAnonymous), SubscriptionFeatures{});
  EXPECT_EQ(subscription_features(access("news", "ann"), {}, {}), SubscriptionFeatures{});
}

TEST_F(Features, RequestForJoinAndLeaveNeedsTheOptionAndPresencePermission) {
  const auto granted = [&] { return may_see_joins(access("news", "ann")); };

  options = {.join_leave = true};
  EXPECT_FALSE(granted());
  options = {.allow_presence_for_subscriber = true};
  EXPECT_FALSE(granted());
  options.join_leave = true;
  EXPECT_TRUE(granted());
}

}  // namespace
}  // namespace gyre::testing
