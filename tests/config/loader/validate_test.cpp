#include "config/loader/validate.hpp"

#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using Paths = ConfigTest;

TEST_F(Paths, EndpointsOnOneListenerNeedPathsOfTheirOwn) {
  expect_rule("sse.handler_prefix", "sse: {enabled: true, handler_prefix: /api/}",
              "sse: {handler_prefix: /api}");
  expect_rule("websocket.handler_prefix",
              "{websocket.handler_prefix: /emulation, sse.enabled: true}",
              "websocket.handler_prefix: /emulation");
  const std::string apart = "{websocket.handler_prefix: /api, http_server.internal_port: 9000";
  expect_rule("websocket.handler_prefix", apart + ", http_api.external: true}", apart + '}');
  expect_rule("websocket.handler_prefix", "websocket.handler_prefix: ws",
              "websocket.handler_prefix: /");
}

TEST_F(Paths, TheReadinessCheckHasAPathOfItsOwn) {
  const std::string api = "http_api.handler_prefix: /ready\n";
  EXPECT_EQ(said(load_yaml(api)), "");
  EXPECT_TRUE(refused(load_yaml(api + "health.enabled: true"),
                      "c.yaml:1: http_api.handler_prefix: is the same as the readiness check's"));
  EXPECT_TRUE(says(load_yaml("health: {enabled: true, handler_prefix: /ready}"), Severity::warning,
                   "c.yaml:1: health.handler_prefix: takes the place"));
}

class Risks : public ConfigTest {
 protected:
  static Loaded load_with_risks(const std::string& yaml) {
    Loaded loaded = load_yaml(yaml);
    warn_of_risks(loaded.config, loaded.report);
    return loaded;
  }

  static testing::AssertionResult warns(const std::string& yaml, const std::string& start) {
    return says(load_with_risks(yaml), Severity::warning, "c.yaml:1: " + start);
  }
};

TEST_F(Risks, AnInsecureOptionSaysWhatItOpens) {
  EXPECT_TRUE(warns("client.insecure: true", "client.insecure: lets anyone connect"));
  EXPECT_TRUE(warns("http_api.insecure: true", "http_api.insecure: gives the whole server API"));
  EXPECT_TRUE(warns("admin: {enabled: true, insecure: true}", "admin.insecure: gives the whole"));
  EXPECT_TRUE(warns("client.insecure_skip_token_signature_verify: true",
                    "client.insecure_skip_token_signature_verify: lets anyone forge a token"));
  EXPECT_TRUE(warns("engine: {type: redis, redis.tls: {enabled: true, insecure_skip_verify: true}}",
                    "engine.redis.tls.insecure_skip_verify: lets anyone on the network path"));
  EXPECT_TRUE(
      warns("{rpc.without_namespace: {proxy_enabled: true, proxy_name: aa}, proxies: [{name: aa, "
            "endpoint: 'https://a', http.tls: {enabled: true, insecure_skip_verify: true}}]}",
            "proxies[aa].http.tls.insecure_skip_verify: lets anyone on the network path"));
}

TEST_F(Risks, OneThatIsNotInEffectGetsNoWarning) {
  for (const char* yaml :
       {"client.insecure: false", "admin.insecure: true", "http_api: {disabled: true, insecure: 1}",
        "engine.redis.tls: {enabled: true, insecure_skip_verify: true}",
        "rpc.proxy.http.tls: {enabled: true, insecure_skip_verify: true}"}) {
    EXPECT_EQ(said(load_with_risks(yaml)), "");
  }
}

TEST_F(Risks, AnOriginPatternThatAnySiteMatchesGetsAWarning) {
  const auto allowing = [](const std::string& pattern) {
    return "client.allowed_origins: ['https://app.example.com', '" + pattern + "']";
  };
  for (const std::string pattern :
       {"*", "**", "https://*", "*://*", "http://*.*", "null", "{*,https://a.example}",
        "https://*:*", "https://*.org", "http://*:3000"}) {
    EXPECT_TRUE(warns(allowing(pattern),
                      "client.allowed_origins: \"" + pattern + "\" lets the pages of any site"));
  }
  for (const char* pattern :
       {"https://*.example.com", "https://pr-*.example.com:*", "*://localhost:*",
        "http://*.localhost:3000", "capacitor://*", "http://192.168.*"}) {
    EXPECT_EQ(said(load_with_risks(allowing(pattern))), "");
  }
}

TEST_F(Risks, WithCookiesAnySiteConnectsAsItsVisitor) {
  EXPECT_TRUE(
      warns("client: {allowed_origins: '*', proxy.connect: "
            "{enabled: true, endpoint: 'http://a', http_headers: [COOKIE]}}",
            "client.allowed_origins: \"*\" lets any site connect as its visitor, since "
            "client.proxy.connect.http_headers"));
}

TEST_F(Risks, AShortSecretGetsAWarning) {
  for (const auto& [key, size] :
       {std::pair{"client.token.hmac_secret_key", 32}, {"http_api.key", 16}}) {
    const std::string setting = key + (": " + std::string(size - 1, 'x'));
    EXPECT_TRUE(warns(setting, key + (": holds a secret of fewer than " + std::to_string(size))));
    EXPECT_EQ(said(load_with_risks(setting + 'x')), "");
  }
  EXPECT_TRUE(warns("engine: {type: redis, redis.address: 'redis://u:short@a'}",
                    "engine.redis.address: holds a secret of fewer than 16"));
  EXPECT_EQ(said(load_with_risks("engine: {type: redis, redis.address: 'redis://default@a'}")), "");
  EXPECT_EQ(said(load_with_risks("admin.password: short")), "");
}

}  // namespace
}  // namespace gyre::config
