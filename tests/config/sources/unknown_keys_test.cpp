#include "config/sources/unknown_keys.hpp"

#include "config/schema/spelling.hpp"
#include "config/table.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

constexpr std::string_view kCouldUnprotect = ", and ignoring it could leave a protection off; ";

class UnknownKey : public ConfigTest {
 protected:
  /// Both in a file and as a variable.
  static void expect_refused(const std::string& key, const std::string& meant) {
    EXPECT_TRUE(refused(load_yaml(key + ": x"), "c.yaml:1: " + key + ": unknown key" +
                                                    std::string{kCouldUnprotect} + "did you mean " +
                                                    meant + '?'));
    const std::string name = "CENTRIFUGO_" + variable_of(key);
    EXPECT_TRUE(refused(load_variables({name + "=x"}),
                        name + ": unknown variable" + std::string{kCouldUnprotect} +
                            "did you mean CENTRIFUGO_" + variable_of(meant) + '?'));
  }

  static void expect_refused_in_file(const std::string& key, const std::string& meant) {
    const Loaded loaded = load_yaml(key + ": x");
    EXPECT_TRUE(refused(loaded, "c.yaml:1: " + key + ": unknown key"));
    EXPECT_TRUE(said(loaded).ends_with("did you mean " + meant + "?\n")) << said(loaded);
  }
};

TEST_F(UnknownKey, IsAnErrorInEveryTokenAndTlsSection) {
  int sections = 0;
  for (const Option& option : default_options()) {
    if (!option.key.ends_with(".audience") && !option.key.ends_with(".cert_pem")) continue;
    ++sections;
    const std::string key = option.key.substr(0, option.key.rfind('.')) + ".frobnicate";
    EXPECT_TRUE(refused(load_yaml(key + ": x"), "c.yaml:1: " + key + ": unknown key"));
    const std::string name = "GYRE_" + variable_of(key);
    EXPECT_TRUE(refused(load_variables({name + "=x"}), name + ": unknown variable"));
  }
  EXPECT_GE(sections, 20);
  EXPECT_TRUE(refused(load_yaml("proxies: [{name: aa, endpoint: 'http://a', http.tls.ca: x}]"),
                      "c.yaml:1: proxies[aa].http.tls.ca: unknown key"));
}

TEST_F(UnknownKey, IsAnErrorIfItMisspellsAProtection) {
  expect_refused("client.token.audiance", "client.token.audience");
  expect_refused("client.token.jwks_public_endpont", "client.token.jwks_public_endpoint");
  expect_refused("client.subscription_token.isuer", "client.subscription_token.issuer");
  expect_refused("http_server.tls.enable", "http_server.tls.enabled");
  expect_refused("http_server.interal_port", "http_server.internal_port");
  expect_refused("http_server.adress", "http_server.address");
  expect_refused("http_api.disable", "http_api.disabled");
  expect_refused("client.conection_limit", "client.connection_limit");
  expect_refused("channel.without_namespace.channel_regexp",
                 "channel.without_namespace.channel_regex");
  EXPECT_TRUE(refused(load_yaml("channel.namespaces: [{name: aa, publish_proxy: true}]"),
                      "c.yaml:1: channel.namespaces[aa].publish_proxy: unknown key"));
  EXPECT_TRUE(refused(load_yaml("client.rate_limit.client_command: {enabled: false, rpc.buckets: "
                                "[{rate: 1, interval: 1s, burst: 2}]}"),
                      "c.yaml:1: client.rate_limit.client_command.rpc.buckets[0].burst"));
}

TEST_F(UnknownKey, IsAnErrorIfItMisspellsOrMisplacesAProtectionsSection) {
  expect_refused("http_server.tsl.enabled", "http_server.tls.enabled");
  expect_refused("http_server.ssl.enabled", "http_server.tls.enabled");
  expect_refused("http_server.ssl", "http_server.tls.enabled");
  expect_refused("client.tokens.audience", "client.token.audience");
  expect_refused("client.audience", "client.token.audience");
  expect_refused("client.rate_limits.user_command.enabled",
                 "client.rate_limit.user_command.enabled");
  expect_refused("http_api.internal_port", "http_server.internal_port");
  expect_refused_in_file("token.audience", "client.token.audience");
  expect_refused_in_file("tsl.enabled", "http_server.tls.enabled");
  expect_refused_in_file("engine.tls.enabled", "engine.redis.tls.enabled");
  expect_refused_in_file("client.proxy.connect.tls.enabled",
                         "client.proxy.connect.http.tls.enabled");
  EXPECT_TRUE(refused(load_yaml("tls: {enabled: true}"), "c.yaml:1: tls.enabled: unknown key"));
  EXPECT_TRUE(refused(load_yaml("jwt: {aud: a}"), "c.yaml:1: jwt.aud: unknown key"));
}

TEST_F(UnknownKey, IsAWarningIfNothingDependsOnIt) {
  for (const std::string key : {"log.levle", "my_app.address", "my_app.enabled", "admin.theme",
                                "channel.without_namespace.presense"}) {
    EXPECT_TRUE(says(load_yaml(key + ": x"), Severity::unknown,
                     "c.yaml:1: " + key + ": unknown key, ignored"));
  }
  EXPECT_TRUE(says(load_yaml("channel.namespaces: [{name: token, colour: red}]"), Severity::unknown,
                   "c.yaml:1: channel.namespaces[token].colour"));
}

TEST_F(UnknownKey, IsAWarningIfTheProtectionIsGivenAsWell) {
  const std::string stray = "CENTRIFUGO_AUDIENCE=app";
  EXPECT_TRUE(says(load_variables({stray, "GYRE_CLIENT_TOKEN_AUDIENCE=app"}), Severity::unknown,
                   "CENTRIFUGO_AUDIENCE: unknown variable, ignored"));
  EXPECT_TRUE(refused(load_yaml("client.token.audience: ''", {stray}),
                      "CENTRIFUGO_AUDIENCE: unknown variable"));
}

TEST_F(UnknownKey, ACommentIsAWarningEvenAmongTheTokenOptions) {
  const Loaded loaded = load_file("c.json", R"({"client": {"token": {
      "//": "one", "//": "two", "_comment": "three", "#audience": "a"}},
      "//tls": {"enabled": true}, "$comment": "s"})");
  EXPECT_EQ(std::ranges::count(loaded.report.problems(), Severity::unknown, &Problem::severity), 6);
  EXPECT_FALSE(loaded.report.has_errors()) << said(loaded);
}

TEST_F(UnknownKey, TheVariablesOfABackendAreWarnings) {
  for (const std::string name :
       {"URL", "API_URL", "HOST", "ENABLED", "TIMEOUT", "TOKEN", "TOKEN_TTL", "JWT_SECRET",
        "SSL_KEY", "PROXY_SECRET", "API_PORT", "EXTERNAL_PORT", "CLIENT_TOKEN_TTL"}) {
    EXPECT_TRUE(says(load_variables({"CENTRIFUGO_" + name + "=x"}), Severity::unknown,
                     "CENTRIFUGO_" + name + ": unknown variable, ignored; see gyre defaultenv"));
  }
}

TEST_F(UnknownKey, VariablesOfKubernetesDockerAndTheLoadGeneratorAreIgnored) {
  for (const char* variable :
       {"CENTRIFUGO_PORT=tcp://10.0.0.1:8000", "CENTRIFUGO_INTERNAL_PORT=tcp://10.0.0.1:9000",
        "GYRE_PORT=tcp://10.0.0.1:8000", "GYRE_HTTP_SERVER_PORT=tcp://10.0.0.1:9000",
        "GYRE_SERVICE_HOST=10.0.0.1", "CENTRIFUGO_PORT_8000_TCP_ADDR=10.0.0.1",
        "CENTRIFUGO_SERVICE_PORT_EXTERNAL=8000", "CENTRIFUGO_REDIS_PORT_6379_TCP_PORT=6379",
        "CENTRIFUGO_SENTRY_SERVICE_HOST=10.0.0.2", "GYRE_HTTP_SERVER_TLS_SERVICE_HOST=10.0.0.3",
        "CENTRIFUGO_NAME=/web/centrifugo", "CENTRIFUGO_ENV_CENTRIFUGO_CLIENT_TOKEN_AUDIENCE=a",
        "CENTRIFUGO_VAR_X=1", "GYRE_BENCH_API_KEY=x"}) {
    const Loaded loaded = load_variables({variable});
    EXPECT_EQ(said(loaded), "");
    EXPECT_EQ(loaded.config.http_server.port, 8000) << variable;
  }
}

TEST(Spelling, NoHintIsFarFetched) {
  const Options& options = default_options();
  for (const char* key :
       {"publish", "channel.without_namespace.publish", "url", "enabled", "key", "app.enabled",
        "client.secure", "client.address", "admin.port", "database.timeout", "log.size", "node.id",
        "websocket.enabled", "http_server.external_port"}) {
    EXPECT_EQ(nearest_key(options, key), "") << key;
  }
  EXPECT_EQ(nearest_key(options, "engine.address"), "engine.redis.address");
  EXPECT_EQ(nearest_key(options, "http_server.prot"), "http_server.port");
}

}  // namespace
}  // namespace gyre::config
