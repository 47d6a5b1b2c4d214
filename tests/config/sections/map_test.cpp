#include "config/sections/map.hpp"

#include <chrono>
#include <string>

#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using namespace std::chrono_literals;

class MapSection : public ConfigTest {
 protected:
  static std::string map_namespace(const std::string& map, const std::string& rest = "",
                                   const std::string& type = "map") {
    return "channel.namespaces: [{name: aa, subscription_type: " + type + ", map: {" + map + "}, " +
           rest + "}]";
  }

  static void expect_map_rule(const std::string& key, const std::string& bad,
                              const std::string& good) {
    expect_rule("channel.namespaces[aa].map." + key, map_namespace(bad), map_namespace(good));
  }

  const std::string ephemeral = "mode: ephemeral, key_ttl: 1m";
  const std::string recoverable = "mode: recoverable, key_ttl: 1m";
  const std::string persistent = "mode: persistent";
};

TEST_F(MapSection, EachModeTakesOnlyItsOwnLifetimes) {
  expect_map_rule("mode", "", persistent);
  expect_map_rule("key_ttl", "mode: ephemeral", ephemeral);
  expect_map_rule("key_ttl", "mode: recoverable", recoverable);
  expect_map_rule("key_ttl", persistent + ", key_ttl: 1s", persistent);
  expect_map_rule("stream_size", ephemeral + ", stream_size: 1", recoverable + ", stream_size: 1");
  expect_map_rule("stream_ttl", ephemeral + ", stream_ttl: 1s", persistent + ", stream_ttl: 1s");
  for (const std::string& mode : {ephemeral, persistent}) {
    expect_map_rule("meta_ttl", mode + ", meta_ttl: 1m", recoverable + ", meta_ttl: 1m");
  }
  expect_map_rule("meta_ttl", recoverable + ", stream_ttl: 1s, meta_ttl: 59s",
                  recoverable + ", stream_ttl: 1s, meta_ttl: 60s");
  expect_map_rule("meta_ttl", recoverable + ", stream_ttl: 2m, meta_ttl: 119s",
                  recoverable + ", stream_ttl: 2m, meta_ttl: 120s");
}

TEST_F(MapSection, OnlyThePageSizesThatAreSetAreCompared) {
  expect_map_rule("min_page_size", persistent + ", min_page_size: 6, default_page_size: 5",
                  persistent + ", default_page_size: 5");
  expect_map_rule("min_page_size", persistent + ", min_page_size: 6, max_page_size: 5",
                  persistent + ", max_page_size: 5");
  expect_map_rule("default_page_size", persistent + ", default_page_size: 6, max_page_size: 5",
                  persistent + ", default_page_size: 5000");
}

TEST_F(MapSection, ZeroMeansTheDefault) {
  MapOptions map{.mode = MapMode::recoverable, .key_ttl = 1s};
  EXPECT_EQ(map.effective_stream_size(), 100);
  EXPECT_EQ(map.effective_meta_ttl(), 10min);
  EXPECT_EQ(map.page_size(0), 100);
  EXPECT_EQ(map.page_size(99), 100);
  EXPECT_EQ(map.page_size(1001), 1000);
  EXPECT_EQ(map.max_live_changes(), 1000);

  map.key_ttl = 1h;
  map.max_page_size = 7;
  EXPECT_EQ(map.effective_meta_ttl(), 1h);
  EXPECT_EQ(map.page_size(0), 7);
  EXPECT_EQ(map.max_live_changes(), 7);
}

TEST_F(MapSection, AProxyNeedsAnEndpointAndChoosesTheKeyItself) {
  const std::string proxied = ephemeral + ", publish_proxy_enabled: true";
  const std::string endpoint = "\nchannel.proxy.map_publish.endpoint: http://localhost/";
  EXPECT_TRUE(mentions(load_yaml(map_namespace(proxied)), "channel.proxy.map_publish.endpoint"));
  expect_rule("channel.namespaces[aa].map.client_key",
              map_namespace(proxied + ", client_key: user_id") + endpoint,
              map_namespace(proxied) + endpoint);
}

TEST_F(MapSection, OptionsThatWouldSkipAChangeAreRefused) {
  const std::string key = "channel.namespaces[aa].";
  for (const std::string other :
       {"allow_wildcards: true", "skip_sender: true", "broadcast_delay: 1s",
        "keep_latest_publication: true", "batch_flush_latest: true, batch_max_delay: 1s"}) {
    expect_rule(key + "subscription_type", map_namespace(ephemeral, other),
                map_namespace("", other, "stream"));
  }
  expect_rule(key + "slow_consumer", map_namespace(recoverable, "slow_consumer: latest"),
              map_namespace(ephemeral, "slow_consumer: latest"));
}

TEST_F(MapSection, APresencePrefixNamesANamespaceOfItsType) {
  const auto with_prefix = [this](const std::string& prefix) {
    return "channel: {without_namespace.map_users_presence_channel_prefix: '" + prefix +
           "', namespaces: [{name: uu, subscription_type: map_users, map: {" + ephemeral +
           "}}, {name: cc, subscription_type: map_clients, map: {" + ephemeral + "}}]}";
  };
  for (const std::string bad : {"uu", "cc:", "xx:"}) {
    expect_rule("channel.without_namespace.map_users_presence_channel_prefix", with_prefix(bad),
                with_prefix("uu:of:"));
  }
  expect_rule("channel.namespaces[aa].map.mode", map_namespace(persistent, "", "map_clients"),
              map_namespace(recoverable, "", "map_clients"));
}

}  // namespace
}  // namespace gyre::config
