#include <array>
#include <utility>

#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using Switches = ConfigTest;

TEST_F(Switches, ASectionThatIsFilledInButNeverSwitchedOnIsRefused) {
  const std::string nats = "broker: {enabled: true, type: nats}, ";
  for (const auto& [key, settings] : std::initializer_list<std::pair<std::string, std::string>>{
           {"http_server.tls.enabled", "http_server.tls: {cert_pem: a, key_pem: b}"},
           {"http_server.tls.enabled", "http_server.tls: {enabled: null, key_pem: b}"},
           {"http_server.internal_tls.enabled", "http_server.internal_tls.client_ca_pem: a"},
           {"engine.type", "engine.redis.address: 'a:1'"},
           {"engine.type", "engine.redis.address: 'redis://127.0.0.1:6379'"},
           {"broker.enabled", "broker.nats.url: 'nats://a'"},
           {"broker.type", "broker: {enabled: true, nats.url: 'nats://a'}"},
           {"client.subscription_token.enabled", "client.subscription_token.audience: a"},
           {"client.rate_limit.redis_user_command.redis.tls.enabled",
            "client.rate_limit.redis_user_command: {enabled: true, redis.tls.server_ca_pem: a}"},
           {"engine.redis.tls.enabled", "engine: {type: redis, redis.tls.server_ca_pem: a}"},
           {"broker.enabled", "broker.type: nats"},
           {"broker.type", "broker: {enabled: true, redis.cluster_address: 'a:1'}"},
           {"broker.nats.tls.enabled", nats + "broker.nats.tls.server_name: a"},
           {"broker.nats.raw_mode.enabled", nats + "broker.nats.raw_mode.prefix: a"},
           {"presence_manager.enabled", "presence_manager.type: redis"},
           {"client.proxy.connect.enabled", "client.proxy.connect.endpoint: 'http://a'"},
           {"client.proxy.refresh.enabled", "client.proxy.refresh.endpoint: 'http://a'"},
           {"client.subscription_token.enabled", "client.subscription_token.hmac_secret_key: a"},
           {"client.subscribe_to_user_personal_channel.enabled",
            "client.subscribe_to_user_personal_channel.personal_channel_namespace: aa"},
           {"rpc.proxy.http.tls.enabled",
            "rpc: {without_namespace.proxy_enabled: true, "
            "proxy: {endpoint: 'https://a', http.tls.server_ca_pem: a}}"},
           {"events.enabled", "events.endpoint: 'http://a'"},
           {"uni_sse.connect_code_to_http_response.enabled",
            "uni_sse.connect_code_to_http_response.transforms: [{code: 101, to.status_code: 401}]"},
       }) {
    const Loaded forgotten = load_yaml('{' + settings + '}');
    ASSERT_EQ(forgotten.report.problems().size(), 1U) << settings << '\n' << said(forgotten);
    const Problem& problem = forgotten.report.problems()[0];
    EXPECT_EQ(problem.severity, Severity::error);
    EXPECT_EQ(problem.where + ' ' + problem.key, "c.yaml:1 " + key);

    EXPECT_TRUE(problem.remedy.starts_with("add `" + key + ": ")) << problem.remedy;

    const Flag off{key, key.ends_with(".type") ? "memory" : "false"};
    EXPECT_EQ(said(load({.file = "c.yaml", .flags = {off}})), "") << settings;
  }
}

TEST_F(Switches, SettingsThatWouldSilentlyDoLessNeedTheirSwitchToo) {
  for (const auto& [settings, key] :
       {std::pair{"engine.sqlite.path: a.db", "engine.type"},
        {"engine: {type: redis, redis: {address: 'rediss://a', tls.server_ca_pem: a}}",
         "engine.redis.tls.enabled"}}) {
    EXPECT_TRUE(refused(load_yaml(settings), std::string{"c.yaml:1: "} + key + ": is not set"));
  }
}

TEST_F(Switches, AForgottenOneIsListedBesideOtherErrors) {
  const Loaded loaded = load_yaml("node.threads: many\nhttp_server.tls.cert_pem: a");
  EXPECT_TRUE(loaded.report.has_error("node.threads"));
  EXPECT_TRUE(loaded.report.has_error("http_server.tls.enabled"));
}

TEST_F(Switches, TlsThatIsAskedForAndWouldNotApplyIsRefused) {
  write("a.pem", "-----BEGIN X-----\n");
  const std::string listener = "http_server.tls: {enabled: true, cert_pem: a.pem, key_pem: a.pem, ";
  const std::string redis = "engine.type: redis\nengine.redis: {";
  const std::string proxy = "client.proxy.connect: {enabled: true, http.tls.enabled: true, ";
  const std::string sentinel =
      redis + "sentinel_tls.enabled: true, address: 'redis+sentinel://a?sentinel_master_name=m";
  for (const auto& [key, bad, good] : std::initializer_list<std::array<std::string, 3>>{
           {"http_server.tls.server_ca_pem", listener + "server_ca_pem: a.pem}",
            listener + "server_ca_pem: a.pem, client_ca_pem: a.pem}"},
           {"engine.redis.tls.client_ca_pem", redis + "tls: {enabled: true, client_ca_pem: a.pem}}",
            redis + "tls: {enabled: true, client_ca_pem: a.pem, server_ca_pem: a.pem}}"},
           {"client.proxy.connect.http.tls.enabled", proxy + "endpoint: 'http://a'}",
            proxy + "endpoint: 'https://a'}"},
           {"engine.redis.sentinel_tls.enabled", sentinel + "'}",
            sentinel + "&sentinel_tls_enabled=true'}"}}) {
    const Loaded loaded = load_yaml(bad);
    EXPECT_TRUE(loaded.report.has_error(key)) << said(loaded);
    EXPECT_EQ(loaded.report.problems().size(), 1U) << said(loaded);
    EXPECT_FALSE(load_yaml(good).report.has_errors()) << good;
  }
}

TEST_F(Switches, ABlankAddressAsksForNoEngine) {
  for (const char* yaml : {"engine.redis.address:", "engine.redis.address: ''",
                           "engine.redis.address: []", "broker.nats.url: ''"}) {
    EXPECT_EQ(said(load_yaml(yaml)), "") << yaml;
  }
}

}  // namespace
}  // namespace gyre::config
