#include "server/engine/redis/names.hpp"

#include <string>

#include <gtest/gtest.h>

namespace gyre::redis {
namespace {

TEST(Names, AClusterTopicHasTheHashTagOfTheKeysAndGivesItsChannelBack) {
  Names names{"app", 0};
  names.use_cluster_topics();

  const std::string topic = names.channel_topic("a{50%}");

  EXPECT_EQ(topic, "app.gyre1.db0.channel.{a%7B50%25%7D}");
  EXPECT_EQ(names.keys_of("a{50%}").prefix, "app.gyre1.{a%7B50%25%7D}.");
  EXPECT_EQ(names.channel_of(topic), "a{50%}");
}

TEST(Names, AMastersKeysAreInTheSlotThatIsAskedFor) {
  const Names names{"app", 0};
  for (const std::uint16_t slot : {0, 5461, 16383}) {
    const std::string key = names.master_keys(slot).term;
    const std::size_t start = key.find('{') + 1;

    EXPECT_EQ(names.keys_of(key.substr(start, key.find('}') - start)).slot, slot);
  }
}

}  // namespace
}  // namespace gyre::redis
