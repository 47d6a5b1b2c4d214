#include "config/centrifugo/old_keys.hpp"

#include "config/centrifugo/features.hpp"
#include "config/centrifugo/renames.hpp"
#include "config/table.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using OldKeys = ConfigTest;

TEST_F(OldKeys, AFileOfV5IsRefusedWithEachNewPlace) {
  const Loaded loaded = load_file("c.json", R"({"address": "127.0.0.1",
      "token_hmac_secret_key": "hunter2", "admin": true, "engine": "redis", "sockjs": true,
      "grpc_api": true, "proxy_static_http_headers": {"X-Key": "hunter2"},
      "namespaces": [{"name": "chat", "presence": true, "proxy_subscribe": true}]})");
  EXPECT_EQ(replaced(said(loaded), "is a key of Centrifugo v5 or older; ", ""),
            "c.json: has keys of Centrifugo v5 or older, and Gyre reads those of v6; change each "
            "as told below\n"
            "c.json:1: address: move it to http_server.address\n"
            "c.json:2: token_hmac_secret_key: move it to client.token.hmac_secret_key\n"
            "c.json:2: admin: move it to admin.enabled\n"
            "c.json:2: engine: move it to engine.type\n"
            "c.json:2: sockjs: it is gone from v6, so remove it (browsers fall back on sse or "
            "http_stream)\n"
            "c.json:3: grpc_api: v6 has grpc_api.enabled for it, which is not an option of Gyre, "
            "so remove it\n"
            "c.json:3: proxy_static_http_headers: move it to "
            "client.proxy.connect.http.static_headers (every other proxy has an option of its own "
            "for it)\n"
            "c.json:4: namespaces: move it to channel.namespaces\n"
            "c.json:4: namespaces[chat].proxy_subscribe: move it to "
            "channel.namespaces[chat].subscribe_proxy_enabled\n");
  for (const Problem& problem : loaded.report.problems()) {
    EXPECT_EQ(problem.severity, Severity::error);
  }
}

TEST_F(OldKeys, EachListedKeyIsRefusedAndItsNewPlaceExists) {
  const auto exists = [](const std::string& key) {
    return find_option(default_options(), key) != nullptr || has_section(default_options(), key) ||
           key == kNamespacesKey || key == kRpcNamespacesKey || is_unsupported_key(key) ||
           is_unsupported_section(key);
  };
  Strings keys{std::begin(kOldSwitches), std::end(kOldSwitches)};
  for (const Rename& rename : kTopLevelKeys) keys.emplace_back(rename.from);
  for (const Rename& rename : kChannelKeys) keys.emplace_back(rename.from);
  for (const Rename& rename : kTlsKeys) keys.push_back("tls_" + std::string{rename.from});
  std::string file;
  for (const std::string& key : keys) {
    const std::string place = find_renamed_key(key).value().key;
    EXPECT_TRUE(place.empty() || exists(place)) << key << " leads to " << place;
    file += key + ": true\n";
  }
  const Loaded loaded = load_yaml(file);
  EXPECT_EQ(std::ranges::count(loaded.report.problems(), Severity::error, &Problem::severity),
            keys.size() + 1)
      << said(loaded);
}

TEST_F(OldKeys, GroupsOfKeysFollowTheirPrefix) {
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"api_key", "http_api.key"},
           {"admin_password", "admin.password"},
           {"log_level", "log.level"},
           {"client_insecure", "client.insecure"},
           {"channel_max_length", "channel.max_length"},
           {"channel_patterns", "channel.patterns"},
           {"uni_sse_handler_prefix", "uni_sse.handler_prefix"},
           {"token_audience", "client.token.audience"},
           {"subscription_token_issuer", "client.subscription_token.issuer"},
           {"tls_cert", "http_server.tls.cert_pem"},
           {"tls_autocert_email", "http_server.tls_autocert.email"},
           {"redis_address", "engine.redis.address"},
           {"redis_tls_server_name", "engine.redis.tls.server_name"},
           {"redis_sentinel_tls_root_ca", "engine.redis.sentinel_tls.server_ca_pem"},
           {"nats_raw_mode", "broker.nats.raw_mode"},
           {"proxy_connect_timeout", "client.proxy.connect.timeout"},
           {"proxy_refresh_timeout", "client.proxy.refresh.timeout"},
           {"proxy_subscribe_endpoint", "channel.proxy.subscribe.endpoint"},
           {"proxy_subscribe_stream_endpoint", "channel.proxy.subscribe_stream.endpoint"},
           {"proxy_publish_endpoint", "channel.proxy.publish.endpoint"},
           {"proxy_sub_refresh_endpoint", "channel.proxy.sub_refresh.endpoint"},
           {"proxy_cache_empty_endpoint", "channel.proxy.cache_empty.endpoint"},
           {"proxy_rpc_timeout", "rpc.proxy.timeout"},
           {"proxy_grpc_compression", "client.proxy.connect.grpc.compression"},
           {"tarantool_address", ""},
           {"history_size", "channel.without_namespace.history_size"},
           {"channel_regex", "channel.without_namespace.channel_regex"},
           {"publish", "channel.without_namespace.allow_publish_for_client"},
           {"channel.namespaces[a.b].history_lifetime", "channel.namespaces[a.b].history_ttl"},
           {"rpc_namespaces[aa].rpc_proxy_name", "rpc.namespaces[aa].proxy_name"},
           {"proxies[aa].static_http_headers", "proxies[aa].http.static_headers"},
       }) {
    EXPECT_EQ(find_renamed_key(from).value_or(RenamedKey{"nothing"}).key, to) << from;
  }
  for (const char* key : {"api_url", "token_ttl", "slow_consumer", "client.publish"}) {
    EXPECT_FALSE(find_renamed_key(key)) << key;
  }
}

TEST_F(OldKeys, TheBrokerIsToldItsTypeAndItsSwitch) {
  EXPECT_TRUE(said(load_yaml("broker: nats"))
                  .ends_with("move it to broker.type (it also needs broker.enabled)\n"));
}

TEST_F(OldKeys, AnOldChannelOptionIsRefusedInANewNamespace) {
  const Loaded loaded = load_yaml("channel.namespaces: [{name: aa, publish: true}]");
  EXPECT_TRUE(loaded.report.has_errors());
  EXPECT_TRUE(
      said(loaded).ends_with("move it to channel.namespaces[aa].allow_publish_for_client\n"))
      << said(loaded);
  EXPECT_TRUE(refused(
      load_variables({"GYRE_CHANNEL_NAMESPACES=aa", "GYRE_CHANNEL_NAMESPACES_AA_RECOVER=true"}),
      "GYRE_CHANNEL_NAMESPACES_AA_RECOVER: is a variable of Centrifugo v5 or older; "
      "set GYRE_CHANNEL_NAMESPACES_AA_FORCE_RECOVERY"));
}

TEST_F(OldKeys, ANamespaceIsNamedInFullThoughItsNameIsAPattern) {
  EXPECT_TRUE(mentions(load_yaml("namespaces: [{name: '/users/:id', recover: true}]"),
                       "c.yaml:1: namespaces[/users/:id].recover: is a key"));
}

TEST_F(OldKeys, AVariableOfV5IsRefusedWithItsNewName) {
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"TOKEN_HMAC_SECRET_KEY", "CLIENT_TOKEN_HMAC_SECRET_KEY"},
           {"API_KEY", "HTTP_API_KEY"},
           {"ADMIN", "ADMIN_ENABLED"},
           {"ENGINE", "ENGINE_TYPE"},
           {"INTERNAL_PORT", "HTTP_SERVER_INTERNAL_PORT"},
           {"WEBSOCKET_DISABLE", "WEBSOCKET_DISABLED"},
       }) {
    const std::string variable = "CENTRIFUGO_" + from;
    const std::string advice =
        ": is a variable of Centrifugo v5 or older; set CENTRIFUGO_" + to +
        "; if the old name is another program's, it may stay once that is set";
    EXPECT_TRUE(refused(load_variables({variable + "=1"}), variable + advice));
  }
}

TEST_F(OldKeys, AnOldNameThatChangesNothingIsOnlyAWarning) {
  const std::string file = write("c.yaml",
                                 "http_api.key: 0123456789abcdef0123456789abcdef\n"
                                 "usage_stats.disabled: true");
  for (const std::string variable :
       {"API_KEY=x", "PORT=8000", "ENGINE=memory", "DEBUG=false", "USAGE_STATS_DISABLE=1"}) {
    write(".env", "CENTRIFUGO_" + variable);
    EXPECT_TRUE(says(load({.file = file, .env_file = ".env"}), Severity::unknown,
                     ".env:1: CENTRIFUGO_" + variable.substr(0, variable.find('=')) +
                         ": is a variable of Centrifugo v5 or older, ignored"));
  }
  EXPECT_TRUE(says(load_yaml("port: 1\nhttp_server.port: 2"), Severity::unknown,
                   "c.yaml:1: port: is a key of Centrifugo v5 or older, ignored"));
}

TEST_F(OldKeys, AnEmptyNewOptionDoesNotExcuseTheOldName) {
  EXPECT_TRUE(refused(load_yaml("http_api.disabled: false", {"CENTRIFUGO_API_DISABLE=true"}),
                      "CENTRIFUGO_API_DISABLE: is a variable of Centrifugo v5"));
}

TEST_F(OldKeys, ASwitchThatIsWrittenOutOverrulesABackendsVariable) {
  EXPECT_TRUE(says(load_yaml("http_server.tls.enabled: false", {"CENTRIFUGO_TLS=true"}),
                   Severity::unknown, "CENTRIFUGO_TLS: is a variable of Centrifugo v5"));
  EXPECT_TRUE(
      said(load_variables({"CENTRIFUGO_DEBUG=true"})).ends_with("set the new one to false\n"));
  EXPECT_FALSE(load_variables({"CENTRIFUGO_DEBUG=true", "CENTRIFUGO_DEBUG_ENABLED=false"})
                   .report.has_errors());
}

TEST_F(OldKeys, AnOldNameThatDotEnvPutsIntoAnOptionIsInUse) {
  const std::string password = "CENTRIFUGO_REDIS_PASSWORD=sesame\n";
  const std::string url = "=redis://:${CENTRIFUGO_REDIS_PASSWORD}@a\n";
  const auto load_with = [&](const std::string& name) {
    return load({.env_file = write(".env", password + name + url + "GYRE_ENGINE_TYPE=redis")});
  };
  EXPECT_EQ(said(load_with("CENTRIFUGO_ENGINE_REDIS_ADDRESS")), "");
  EXPECT_TRUE(refused(load_with("CACHE_URL"), ".env:1: CENTRIFUGO_REDIS_PASSWORD: is a variable"));
}

TEST_F(OldKeys, AKeyOfV1IsRefusedInAFile) {
  const Loaded loaded = load_yaml("ssl_cert: a.crt");
  EXPECT_TRUE(loaded.report.has_errors());
  EXPECT_TRUE(said(loaded).ends_with("move it to http_server.tls.cert_pem\n")) << said(loaded);
}

TEST_F(OldKeys, AdviceAboutYamlIsKeptForAMissingSpace) {
  EXPECT_TRUE(refused(load_yaml("admin:\n  enabled:true"),
                      "c.yaml:1: admin: is a section, not a value; give it keys with values; in "
                      "YAML a space follows each colon"));
  EXPECT_FALSE(mentions(load_yaml("{grpc_api_key:hunter2}"), "hunter2"));
}

}  // namespace
}  // namespace gyre::config
