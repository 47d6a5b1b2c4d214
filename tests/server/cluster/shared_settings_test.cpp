#include "server/cluster/shared_settings.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre::cluster {
namespace {

using Sentences = std::vector<std::string>;

constexpr const char* kWildcardsDiffer =
    "allow_wildcards in channel.namespaces[doc] is on here and off there";

SharedSettings with_wildcards(bool allowed, config::EngineType type = config::EngineType::redis) {
  config::Engine engine;
  engine.type = type;
  config::Channel channel;
  config::ChannelOptions& options = channel.namespaces.emplace_back();
  options.name = "doc";
  options.allow_wildcards = allowed;
  return shared_settings_of(engine, engine, {}, channel);
}

TEST(SharedSettings, WildcardsMustAgreeOnRedisButMayChangeByReloads) {
  EXPECT_EQ(differences(with_wildcards(true), with_wildcards(false), false),
            Sentences{kWildcardsDiffer});
  EXPECT_EQ(differences(with_wildcards(true), with_wildcards(false), true), Sentences{});

  constexpr auto kOnNats = config::EngineType::nats;
  EXPECT_EQ(differences(with_wildcards(true, kOnNats), with_wildcards(false, kOnNats), false),
            Sentences{});
}

TEST(SharedSettings, ANodeThatDoesNotKnowWildcardsHasThemOffForGood) {
  SharedSettings older = with_wildcards(false);
  std::erase_if(older, [](const auto& setting) { return setting.name.starts_with("allow_wild"); });

  EXPECT_EQ(differences(with_wildcards(false), older, false), Sentences{});
  EXPECT_EQ(differences(with_wildcards(true), older, true), Sentences{kWildcardsDiffer});
}

SharedSettings with_type(config::SubscriptionType type, config::MapMode mode = {}) {
  const config::Engine engine{.type = config::EngineType::redis};
  config::Channel channel;
  channel.without_namespace.subscription_type = type;
  channel.without_namespace.map.mode = mode;
  return shared_settings_of(engine, engine, {}, channel);
}

TEST(SharedSettings, TypesAndModesMustAgreeAndANodeThatDoesNotKnowThemHasStreams) {
  using enum config::SubscriptionType;
  using enum config::MapMode;
  EXPECT_EQ(
      differences(with_type(map, ephemeral), with_type(map, persistent), true),
      Sentences{"map.mode in channel.without_namespace is ephemeral here and persistent there"});

  SharedSettings older = with_type(stream);
  std::erase_if(older,
                [](const auto& setting) { return setting.name.starts_with("subscription"); });
  EXPECT_EQ(differences(with_type(stream), older, false), Sentences{});
  EXPECT_EQ(
      differences(with_type(map, ephemeral), older, true),
      Sentences{"subscription_type in channel.without_namespace is map here and stream there"});
}

}  // namespace
}  // namespace gyre::cluster
