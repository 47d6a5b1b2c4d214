#include "config/schema/options.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class VariableReferences : public ConfigTest {
 protected:
  static Loaded load_with(std::string_view yaml, Strings environment) {
    return load(
        {.file = write("c.yaml", yaml), .env_file = ".env", .environment = std::move(environment)});
  }
};

TEST_F(VariableReferences, StandForAValueOfAnyTypeInEveryFormat) {
  const Strings environment{"PORT=0",  "ON=true",         "TTL=5m",  "SIZE=10",
                            "NS=chat", "ORIGIN=http://a", "key=k$y", "LEVEL=debug"};
  for (const std::string& file : {write("c.json", R"({
           "http_server": {"port": "${PORT}"}, "health": {"enabled": "${ON}"},
           "log": {"level": "${LEVEL}"}, "client": {"allowed_origins": ["${ORIGIN}", "http://b"]},
           "rpc": {"proxy": {"http": {"static_headers": {"a": "${key}"}}}},
           "channel": {"namespaces": [
             {"name": "${NS}", "history_ttl": "${TTL}", "history_size": "${SIZE}"}]}})"),
                                  write("c.yaml", R"(
http_server.port: ${PORT}
health.enabled: ${ON}
log.level: "${LEVEL}"
client.allowed_origins:
  - ${ORIGIN}
  - http://b
rpc.proxy.http.static_headers: [{key: a, value: "${key}"}]
channel.namespaces:
  - name: ${NS}
    history_ttl: ${TTL}
    history_size: ${SIZE})"),
                                  write("c.toml", R"(
http_server.port = "${PORT}"
health.enabled = "${ON}"
log.level = "${LEVEL}"
client.allowed_origins = ["${ORIGIN}", "http://b"]
rpc.proxy.http.static_headers.a = "${key}"
channel.namespaces = [{name = "${NS}", history_ttl = "${TTL}", history_size = "${SIZE}"}])")}) {
    const Loaded loaded = load({.file = file, .environment = environment});
    ASSERT_EQ(said(loaded), "") << file;
    const Config& config = loaded.config;
    EXPECT_EQ(config.http_server.port, 0);
    EXPECT_TRUE(config.health.enabled);
    EXPECT_EQ(config.log.level, LogLevel::debug);
    EXPECT_EQ(config.client.allowed_origins, (Strings{"http://a", "http://b"}));
    EXPECT_EQ(config.rpc.proxy.http.static_headers, (StringMap{{"a", "k$y"}}));
    EXPECT_EQ(config.channel.namespaces.at(0).name, "chat");
    EXPECT_EQ(config.channel.namespaces.at(0).history_ttl, 5min);
    EXPECT_EQ(config.channel.namespaces.at(0).history_size, 10);
  }
}

TEST_F(VariableReferences, AWholeListOrMapIsWrittenAsInItsOwnVariable) {
  const Loaded loaded = load_with(
      "client.allowed_origins: ${ORIGINS}\nrpc.proxy.http.static_headers: ${HEADERS}\n"
      "channel.namespaces: ${NAMESPACES}\n"
      "client.rate_limit.client_error: {enabled: false, total.buckets: '${BUCKETS}'}",
      {"ORIGINS=http://a http://b", R"(HEADERS={"a": "b"})", R"(NAMESPACES=[{"name": "chat"}])",
       R"(BUCKETS=[{"rate": 3, "interval": "1s"}])"});
  ASSERT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.client.allowed_origins, (Strings{"http://a", "http://b"}));
  EXPECT_EQ(loaded.config.rpc.proxy.http.static_headers, (StringMap{{"a", "b"}}));
  EXPECT_EQ(loaded.config.channel.namespaces.at(0).name, "chat");
  EXPECT_EQ(loaded.config.client.rate_limit.client_error.total.buckets.at(0).rate, 3);
  EXPECT_TRUE(refused(load_with("channel.namespaces: ${A}", {"A=[{"}),
                      "c.yaml:1: channel.namespaces: refers to A, which cannot be read"));
}

TEST_F(VariableReferences, WorkInVariablesAndFlagsAndReadTheEnvFile) {
  const Loaded loaded =
      load({.env_file = write(".env", "KEY=from-file\nNAME=overruled\nGYRE_PID_FILE='${KEY}'"),
            .environment = {"GYRE_HTTP_API_KEY=${KEY}", "NAME=node", "NAMES=aa bb",
                            "GYRE_CHANNEL_NAMESPACES=${NAMES}", "GYRE_THREADS=3",
                            R"(GYRE_RPC_NAMESPACES=[{"name": "${NAME}"}])"},
            .flags = {{"node.name", "${NAME}"}, {"node.threads", "${GYRE_THREADS}"}}});
  ASSERT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.http_api.key, "from-file");
  EXPECT_EQ(loaded.config.pid_file, "from-file");
  EXPECT_EQ(loaded.config.node.name, "node");
  EXPECT_EQ(loaded.config.node.threads, 3);
  EXPECT_EQ(loaded.config.channel.namespaces.size(), 2U);
  EXPECT_EQ(loaded.config.rpc.namespaces.at(0).name, "node");
}

TEST_F(VariableReferences, AnUnsetVariableIsOneError) {
  for (const std::string key :
       {"client.token.hmac_secret_key", "http_server.port", "http_server.tls.enabled", "log.level",
        "shutdown.drain", "client.allowed_origins", "rpc.proxy.http.static_headers", "proxies"}) {
    EXPECT_TRUE(refused(load_yaml(key + ": ${A}"), "c.yaml:1: " + key + ": refers to A, which is"));
    const std::string variable = "GYRE_" + variable_of(key);
    const std::string where = variable + ": ";
    EXPECT_TRUE(refused(load_variables({variable + "=${A}"}), where + key));
  }
  EXPECT_TRUE(refused(load_yaml("engine: {type: redis, redis.address: '${A}'}"),
                      "c.yaml:1: engine.redis.address: refers to A, which is not set"));
}

TEST_F(VariableReferences, OneThatAStrongerSourceReplacesNeedsNoVariable) {
  const Loaded loaded = load_with("http_api.key: ${A}", {"CENTRIFUGO_HTTP_API_KEY=real"});
  EXPECT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.http_api.key, "real");
}

TEST_F(VariableReferences, AVariableThatOneNamesIsNotUnknown) {
  EXPECT_EQ(said(load_with("http_api.key: ${CENTRIFUGO_API_KEY}", {"CENTRIFUGO_API_KEY=k"})), "");
}

TEST_F(VariableReferences, AnEmptyVariableLeavesTheDefaultUnlessThatDropsAProtection) {
  const Loaded loaded =
      load_with("http_server.port: ${A}\nclient.allowed_origins: ['${A}']", {"A="});
  EXPECT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.http_server.port, 8000);
  EXPECT_EQ(loaded.config.client.allowed_origins, Strings{});
  for (const std::string key : {"http_api.key", "client.token.audience", "http_server.address",
                                "client.connection_limit"}) {
    EXPECT_TRUE(refused(load_with(key + ": ${A}", {"A="}),
                        "c.yaml:1: " + key + ": refers to A, which is empty"));
  }
  EXPECT_TRUE(refused(load_with("events: {enabled: '${A}', endpoint: 'http://a'}", {"A="}),
                      "c.yaml:1: events.enabled: is not set"));
}

TEST_F(VariableReferences, AMessageNamesTheVariableAndNotItsValue) {
  for (const std::string key :
       {"node.threads", "health.enabled", "shutdown.drain", "engine.type"}) {
    const Loaded loaded = load_with(key + ": ${A}", {"A=hunter2"});
    EXPECT_TRUE(refused(loaded, "c.yaml:1: " + key + ": the value of A is not"));
    EXPECT_FALSE(mentions(loaded, "hunter2"));
  }
}

TEST_F(VariableReferences, OnlyVarNamesAreExpandedInsideALongerValue) {
  const std::string text = "node.name: '${GYRE_VAR_A}-${CENTRIFUGO_VAR_B} ${HOME}'";
  const Loaded loaded = load_with(text, {"CENTRIFUGO_VAR_A=1", "CENTRIFUGO_VAR_B=2", "HOME=/"});
  EXPECT_EQ(loaded.config.node.name, "1-2 ${HOME}");
  EXPECT_TRUE(says(loaded, Severity::warning, "c.yaml:1: node.name: holds a ${...} that is taken"));
  EXPECT_TRUE(refused(load_with(text, {"GYRE_VAR_A=1"}),
                      "c.yaml:1: node.name: refers to CENTRIFUGO_VAR_B, which is not set"));
}

TEST_F(VariableReferences, AVariableWhoseValueIsIncompleteIsRefused) {
  EXPECT_TRUE(refused(load_with("node.name: ${A}", {"A=${B}", "B=b"}),
                      "c.yaml:1: node.name: refers to A, which holds another reference"));
  for (const char* lines : {"A=abc$UNSET", "A=${B:-b}", "A=x${B}\nB=b", "A=\u201cabc\u201d"}) {
    write(".env", lines);
    EXPECT_EQ(said(load_with("node.name: a", {})), "");
    EXPECT_TRUE(refused(load_with("http_api.key: ${A}", {}),
                        "c.yaml:1: http_api.key: refers to A, but at .env:1: A: "));
  }
}

TEST_F(VariableReferences, DecideWhetherAMissingFeatureIsOn) {
  EXPECT_EQ(said(load_with("swagger.enabled: ${A}", {"A=false"})), "");
  EXPECT_TRUE(refused(load_with("swagger.enabled: ${A}", {"A=true"}), "c.yaml:1: swagger.enabled"));
}

TEST_F(VariableReferences, OneThatTheFormatNeedsInQuotesGetsThatAdvice) {
  for (const auto& [name, text] : {std::pair{"c.json", R"({"node": {"threads": ${A}}})"},
                                   {"c.toml", "node.threads = ${A}"},
                                   {"c.yaml", "node: {threads: ${A}}"},
                                   {"c.yaml", "client.allowed_origins: [${A}]"}}) {
    EXPECT_TRUE(mentions(load_file(name, text), "without quotes"));
  }
}

}  // namespace
}  // namespace gyre::config
