#include "config/centrifugo/features.hpp"

#include "config/schema/options.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using MissingFeatures = ConfigTest;

TEST_F(MissingFeatures, EachIsRefusedWhenOnAndAcceptedWhenOff) {
  struct Case {
    std::string key;
    std::string on = "true";
    std::string off = "false";
  };
  const std::string channel = "channel.without_namespace.";
  for (const auto& [key, on, off] : std::vector<Case>{
           {"graphite.enabled"},
           {"swagger.enabled"},
           {"debug.enabled"},
           {"http_server.h2c_external"},
           {"http_server.tls_autocert.enabled"},
           {"grpc_api.enabled"},
           {"uni_grpc.enabled"},
           {"controller.enabled"},
           {channel + "subscribe_stream_proxy_enabled"},
           {channel + "subscribe_cel", "user", "''"},
           {channel + "publish_cel", "user", "''"},
           {"channel.patterns"},
           {channel + "client_publication_data_schemas", "[a, b]", "[]"},
           {channel + "client_publication_exclude_client_info"},
           {channel + "state_proxy_enabled"},
           {channel + "cache_empty_proxy_enabled"},
           {channel + "broker_name", "aa", "''"},
           {"client.token.jwks.enabled"},
           {"client.subscription_token.jwks.enabled"},
           {"client.token.meta_from_claim", "[{key: a, value: b}]", "[]"},
           {"http_api.jwks.enabled"},
           {"admin.oidc.enabled"},
           {"engine.redis.subscribe_on_replica"},
           {"engine.redis.sharded_pub_sub_partitions", "64", "0"},
           {"prometheus.client_labels", "[region]", "[]"},
           {"push_notifications.enabled"},
           {"user_status.enabled"},
           {"distributed_rate_limit.enabled"},
           {"clickhouse_analytics.enabled"},
           {"dictionary_compression.enabled"},
           {"shared_poll_relay.enabled"},
           {"sentry.enabled"},
           {"database.enabled"},
       }) {
    const std::string setting = key + ": ";
    EXPECT_TRUE(refused(load_yaml(setting + on), "c.yaml:1: " + key + ": asks for "));
    EXPECT_EQ(said(load_yaml(setting + off)), "");
    const std::string name = "CENTRIFUGO_" + variable_of(key);
    EXPECT_TRUE(refused(load_variables({name + "=1"}), name));
  }
}

TEST_F(MissingFeatures, TheGrpcFlagThatTheHelmChartAlwaysPassesIsOnlyAWarning) {
  EXPECT_TRUE(says(load({.flags = {{"grpc_api.enabled", "true"}}}), Severity::warning,
                   "command line: grpc_api.enabled: asks for the gRPC API"));
  EXPECT_TRUE(refused(load({.flags = {{"uni_grpc.enabled", "true"}}}),
                      "command line: uni_grpc.enabled: asks for the gRPC transport"));
}

TEST_F(MissingFeatures, EachItemThatUsesOneIsNamed) {
  const Loaded loaded = load_yaml(R"(channel.namespaces:
      - {name: "12", subscribe_cel: "'admin' in meta.roles"}
      - {name: rooms, pattern: /rooms/:id})");
  EXPECT_EQ(said(loaded),
            "c.yaml:2: channel.namespaces[12].subscribe_cel: asks for CEL expressions, which Gyre "
            "does not have; remove it\n"
            "c.yaml:3: channel.namespaces[rooms].pattern: asks for channel patterns, which Gyre "
            "does not have; remove it\n");
  EXPECT_TRUE(refused(load_yaml("brokers: [{name: aa}, {name: bb, enabled: true}]"),
                      "c.yaml:1: brokers[bb].enabled"));
}

TEST_F(MissingFeatures, AFilledInSectionIsRefusedUnlessItIsSwitchedOff) {
  const std::string oidc = "admin.oidc: {issuer: 'https://a', client_id: b";
  EXPECT_TRUE(refused(load_yaml(oidc + '}'),
                      "c.yaml:1: admin.oidc.client_id: asks for single sign-on for the admin page, "
                      "which Gyre does not have; remove it, or set admin.oidc.enabled to false"));
  EXPECT_TRUE(refused(load_yaml(oidc + ", enabled: true}"), "c.yaml:1: admin.oidc.enabled"));
  EXPECT_EQ(said(load_yaml(oidc + ", enabled: false}")), "");
  EXPECT_EQ(said(load_yaml("user_status: {expire_interval: 0s, redis: {address: []}}")), "");
  EXPECT_EQ(said(load_yaml("client.token.jwks: {enabled: false, providers: [{enabled: true}]}")),
            "");
}

TEST_F(MissingFeatures, ASwitchInADisabledItemAsksForNothing) {
  const std::string item = "brokers: [{name: aa, redis: {tls: {enabled: true}}, enabled: ";
  EXPECT_EQ(said(load_yaml(item + "false}]")), "");
  EXPECT_TRUE(load_yaml(item + "true}]").report.has_errors());
}

TEST_F(MissingFeatures, ALicenceAndTuningGetANoteWithoutTheirValue) {
  EXPECT_EQ(said(load_yaml("license: hunter2")),
            "c.yaml:1: license: has no effect in Gyre; it can be removed\n");
  EXPECT_TRUE(says(load_yaml("rpc.proxy.http.use_fast_client: true"), Severity::note,
                   "c.yaml:1: rpc.proxy.http.use_fast_client"));
}

TEST_F(MissingFeatures, AnItemIsOffInAnySpellingOfFalse) {
  EXPECT_EQ(said(load_yaml("brokers: [{name: a, enabled: No, redis.tls.enabled: true}]")), "");
}

TEST_F(MissingFeatures, AVariableIsNamedOnce) {
  EXPECT_TRUE(refused(load_variables({"CENTRIFUGO_SENTRY_DSN=x"}),
                      "CENTRIFUGO_SENTRY_DSN: asks for Sentry"));
}

}  // namespace
}  // namespace gyre::config
