#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class ChannelSection : public ConfigTest {
 protected:
  static void expect_channel_rule(const std::string& key, const std::string& bad,
                                  const std::string& good) {
    const std::string outside = "channel.without_namespace: {";
    expect_rule("channel.without_namespace." + key, outside + bad + '}', outside + good + '}');
    const std::string inside = "channel.namespaces: [{name: aa, ";
    expect_rule("channel.namespaces[aa]." + key, inside + bad + "}]", inside + good + "}]");
  }
};

TEST_F(ChannelSection, HistoryAndRecovery) {
  const std::string history = "history_size: 1, history_ttl: 2s";
  expect_channel_rule("history_ttl", "history_size: 1", history);
  expect_channel_rule("history_size", "history_ttl: 2s", history);
  expect_channel_rule("history_ttl", "history_size: 1, history_ttl: 1500ms", history);
  expect_channel_rule("history_ttl", history + ", history_meta_ttl: 1s",
                      history + ", history_meta_ttl: 2s");
  expect_channel_rule("history_ttl", "history_size: 1, history_ttl: 721h",
                      "history_size: 1, history_ttl: 721h, history_meta_ttl: 721h");
  const std::string recovery = history + ", force_recovery: true";
  expect_channel_rule("force_recovery", "force_recovery: true", recovery);
  expect_channel_rule("auto_cache_recover", recovery + ", auto_cache_recover: true",
                      recovery + ", auto_cache_recover: true, force_recovery_mode: cache");
}

TEST_F(ChannelSection, PatternsAndEnumerations) {
  expect_channel_rule("channel_regex", "channel_regex: '(a'", "channel_regex: '(a)'");
  expect_channel_rule("allowed_delta_types", "allowed_delta_types: [x]",
                      "allowed_delta_types: [fossil]");
  expect_channel_rule("publication_data_format", "publication_data_format: xml",
                      "publication_data_format: json_object");
}

TEST_F(ChannelSection, OptionsThatSkipPublicationsNameWhatTheyContradict) {
  for (const std::string other :
       {"force_positioning", "allow_positioning", "force_recovery", "allow_recovery"}) {
    EXPECT_TRUE(refused(
        load_yaml(
            "channel.without_namespace: {history_size: 1, history_ttl: 1s, broadcast_delay: 1s, " +
            other + ": true}"),
        "c.yaml:1: channel.without_namespace.broadcast_delay: skips publications, so it cannot be "
        "combined with " +
            other));
  }
  const std::string history = "history_size: 1, history_ttl: 1s, ";
  for (const std::string other :
       {"force_positioning: true", "allow_positioning: true", "force_recovery: true",
        "allow_recovery: true", "allowed_delta_types: [fossil]", "delta_publish: true"}) {
    const std::string with_other = history + other;
    expect_channel_rule("slow_consumer", with_other + ", slow_consumer: latest",
                        history + "slow_consumer: latest");
  }
  const std::string latest = "batch_flush_latest: true, batch_max_delay: 1s";
  expect_channel_rule("batch_flush_latest", latest + ", allowed_delta_types: [fossil]", latest);
  expect_channel_rule("batch_flush_latest", "batch_flush_latest: true", latest);
  expect_channel_rule("medium_queue_max_size", "medium_queue_max_size: 1",
                      "medium_queue_max_size: 1, broadcast_delay: 1s");
}

TEST_F(ChannelSection, NamespaceNames) {
  const std::string good = "channel.namespaces: [{name: a.b}, {name: a-B}]";
  expect_rule("channel.namespaces[a].name", "channel.namespaces: [{name: a}]", good);
  expect_rule("channel.namespaces[].name", "channel.namespaces: [{presence: true}]", good);
  expect_rule("channel.namespaces[aa].name", "channel.namespaces: [{name: aa}, {name: aa}]", good);
}

}  // namespace
}  // namespace gyre::config
