#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class RateLimits : public ConfigTest {
 protected:
  static Loaded load_limits(const std::string& settings) {
    return load_yaml("client.rate_limit.user_command: {" + settings +
                     "}\nchannel.namespaces: [{name: aa}]");
  }

  static void expect_refused(const std::string& key, const std::string& settings) {
    EXPECT_TRUE(refused(load_limits(settings), "c.yaml:1: client.rate_limit.user_command." + key));
  }
};

TEST_F(RateLimits, AreReadWithTheirOverrides) {
  const Loaded loaded = load_limits(
      "enabled: true, default: {enabled: true, buckets: [{rate: 30, interval: 1m}]}, "
      "history.namespace_overrides: "
      "[{namespace_name: aa, enabled: true, buckets: [{rate: 2, interval: 3s}]}], "
      "track: {enabled: true, buckets: [{rate: 1, interval: 1s}]}");
  ASSERT_EQ(said(loaded), "");
  const CommandLimits& limits = loaded.config.client.rate_limit.user_command;
  EXPECT_EQ(limits.fallback.buckets.at(0).rate, 30);
  EXPECT_EQ(limits.history.overrides.at(0).name, "aa");
  EXPECT_EQ(limits.history.overrides.at(0).buckets.at(0).interval, 3s);
}

TEST_F(RateLimits, TheOlderFormOfMethodOverridesIsRefusedAndTheNewerIsNamed) {
  expect_refused(
      "rpc.method_override: is an older form, which Gyre does not read; write method_overrides",
      "rpc.method_override: {get.User: {enabled: true}}");

  const Loaded loaded =
      load_limits("rpc.method_override: {}, rpc.method_overrides: [{method: get.User}]");
  ASSERT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.client.rate_limit.user_command.rpc.overrides.at(0).name, "get.User");
}

TEST_F(RateLimits, AForgottenSwitchIsRefused) {
  const std::string buckets = "buckets: [{rate: 1, interval: 1s}]";
  const auto lacks = [](const std::string& key, const Loaded& loaded) {
    return refused(loaded, "c.yaml:1: client.rate_limit." + key + ".enabled: is not set");
  };
  EXPECT_TRUE(lacks("user_command.publish", load_limits("enabled: true, publish." + buckets)));
  EXPECT_TRUE(lacks("user_command", load_limits("publish: {enabled: true, " + buckets + "}")));
  EXPECT_TRUE(
      lacks("user_command",
            load_limits("rpc.method_overrides: [{method: a, enabled: true, " + buckets + "}]")));
  EXPECT_TRUE(lacks("client_error", load_yaml("client.rate_limit.client_error: {total: " +
                                              ("{enabled: true, " + buckets + "}}"))));
  EXPECT_EQ(said(load_limits("enabled: false, publish: {enabled: true, " + buckets + "}")), "");
  EXPECT_EQ(said(load_limits("enabled: true, publish: {enabled: false, " + buckets + "}")), "");
}

TEST_F(RateLimits, BucketsAreWholeAndOverridesNameSomething) {
  const auto expect_refused = [](const std::string& key, const std::string& settings) {
    RateLimits::expect_refused(key, "enabled: false, " + settings);
  };
  EXPECT_TRUE(load_limits("total.buckets: [{rate: 1, interval: 60}]")
                  .report.has_error("client.rate_limit.user_command.total.buckets[0].interval"));
  expect_refused("total.buckets[0].rate", "total.buckets: [{rate: 0, interval: 1s}]");
  expect_refused("connect.buckets[0].rate", "connect.buckets: [{interval: 1s}]");
  expect_refused("publish.buckets[0].interval", "publish.buckets: [{rate: 1, interval: 0s}]");
  expect_refused("rpc.method_overrides[0].buckets[0].interval",
                 "rpc.method_overrides: [{method: a, buckets: [{rate: 1}]}]");
  expect_refused("rpc.method_overrides[1].method",
                 "rpc.method_overrides: [{method: a}, {method: a}]");
  expect_refused("publish.namespace_overrides[0].namespace_name",
                 "publish.namespace_overrides: [{namespace_name: bb}]");
}

}  // namespace
}  // namespace gyre::config
