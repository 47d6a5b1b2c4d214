#include <utility>

#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using Switches = ConfigTest;

TEST_F(Switches, ASectionThatIsFilledInButNeverSwitchedOnIsPointedOut) {
  const std::string nats = "broker: {enabled: true, type: nats}, ";
  for (const auto& [key, settings] : std::initializer_list<std::pair<std::string, std::string>>{
           {"http_server.tls.enabled", "http_server.tls: {cert_pem: a, key_pem: b}"},
           {"engine.type", "engine.redis.address: 'a:1'"},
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
    EXPECT_EQ(problem.severity, Severity::warning);
    EXPECT_EQ(problem.where + ' ' + problem.key, "c.yaml:1 " + key);

    const Flag off{key, key.ends_with(".type") ? "memory" : "false"};
    EXPECT_EQ(said(load({.file = "c.yaml", .flags = {off}})), "") << settings;
  }
}

}  // namespace
}  // namespace gyre::config
