#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class Validation : public ConfigTest {
 protected:
  /// `bad` is refused for `key` alone, and its near neighbour `good` passes in silence.
  static void expect_rule(const std::string& key, const std::string& bad, const std::string& good) {
    EXPECT_TRUE(refused(load_yaml(bad), "c.yaml:1: " + key + ": ")) << bad;
    EXPECT_EQ(said(load_yaml(good)), "") << good;
  }

  static void expect_channel_rule(const std::string& key, const std::string& bad,
                                  const std::string& good) {
    const std::string outside = "channel.without_namespace: {";
    expect_rule("channel.without_namespace." + key, outside + bad + '}', outside + good + '}');
    const std::string inside = "channel.namespaces: [{name: aa, ";
    expect_rule("channel.namespaces[aa]." + key, inside + bad + "}]", inside + good + "}]");
  }

  static Loaded load_key(const std::string& value) {
    return load({.flags = {{"http_server.tls.enabled", "true"},
                           {"http_server.tls.cert_pem", kPem},
                           {"http_server.tls.key_pem", value}}});
  }

  static constexpr const char* kPem = "-----BEGIN X-----\nAAAA\n";
};

TEST_F(Validation, HistoryAndRecovery) {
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

TEST_F(Validation, PatternsAndEnumerations) {
  expect_channel_rule("channel_regex", "channel_regex: '(a'", "channel_regex: '(a)'");
  expect_channel_rule("allowed_delta_types", "allowed_delta_types: [x]",
                      "allowed_delta_types: [fossil]");
  expect_channel_rule("publication_data_format", "publication_data_format: xml",
                      "publication_data_format: json_object");
  expect_rule("client.allowed_origins", "client.allowed_origins: ['http://[a']",
              "client.allowed_origins: ['http://{a,b}:*']");
  EXPECT_TRUE(says(load_yaml("client.allowed_origins: [https://a.example/]"), Severity::warning,
                   "c.yaml:1: client.allowed_origins: \"https://a.example/\" matches no origin"));
}

TEST_F(Validation, OriginPatternMustNotMatchOtherPeoplesDomains) {
  const auto check = [](const std::string& pattern) {
    return load_yaml("client.allowed_origins: ['" + pattern + "']");
  };
  for (const auto& [pattern, remedy] :
       {std::pair{"https://*example.com", R"(write "https://{,*.}example.com")"},
        {"*example.com:8443", R"(write "http{,s}://{,*.}example.com:8443")"},
        {"http://localhost*", R"(write "http://localhost{,:*}")"},
        {"https://*.example.com*", R"(write "https://*.example.com{,:*}")"},
        {"https://example.*", "list each domain"},
        {"https://*-example.com", "list each domain"},
        {"https://*example.{com,org}", "list each domain"},
        {"https://{a.com*,b.com}", "list each domain"}}) {
    const std::string problem = "c.yaml:1: client.allowed_origins: \"" + std::string{pattern} +
                                "\" also matches domains that anyone can register; ";
    EXPECT_TRUE(refused(check(pattern), problem + remedy));
  }
  for (const char* pattern :
       {"https://{,*.}example.com", "http{,s}://{,*.}example.com:8443", "http://localhost{,:*}",
        "http*://example.com:8*", "https://pr-*.example.com", "https://{a*,b}.example.com",
        "https://*-staging.example.com", "http://*.localhost:*", "http://192.168.*"}) {
    EXPECT_EQ(said(check(pattern)), "") << pattern;
  }
}

TEST_F(Validation, OptionsThatSkipPublicationsNameWhatTheyContradict) {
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

TEST_F(Validation, NamespaceNames) {
  const std::string good = "channel.namespaces: [{name: a.b}, {name: a-B}]";
  expect_rule("channel.namespaces[a].name", "channel.namespaces: [{name: a}]", good);
  expect_rule("channel.namespaces[].name", "channel.namespaces: [{presence: true}]", good);
  expect_rule("channel.namespaces[aa].name", "channel.namespaces: [{name: aa}, {name: aa}]", good);
}

TEST_F(Validation, Client) {
  expect_rule("client.pong_timeout", "client.pong_timeout: 25s", "client.pong_timeout: 24s");
  expect_rule("client.ping_interval", "client.ping_interval: -1s",
              "client: {ping_interval: -1s, pong_timeout: -2s}");
  expect_rule("client.write_with_timer", "client.write_with_timer: true",
              "client: {write_with_timer: true, write_delay: 1ms}");
  expect_rule("client.max_messages_in_frame", "client.max_messages_in_frame: -2",
              "client.max_messages_in_frame: -1");
}

TEST_F(Validation, PersonalChannel) {
  const std::string key = "client.subscribe_to_user_personal_channel";
  const std::string text =
      key + ": {enabled: true, personal_channel_namespace: aa, single_connection: true}\n";
  const std::string good = text + "channel.namespaces: [{name: aa, presence: true}]";
  expect_rule(key + ".personal_channel_namespace", text, good);
  expect_rule(key + ".single_connection", text + "channel.namespaces: [{name: aa}]", good);
}

TEST_F(Validation, EndpointsOnOneListenerNeedPathsOfTheirOwn) {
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

TEST_F(Validation, Listeners) {
  expect_rule("http_server.address", "http_server.address: 127.0.0.1:80",
              "http_server.address: '::1'");
  expect_rule("http_server.internal_port", "http_server.internal_port: 65536",
              "http_server.internal_port: 65535");
  write("x.pem", kPem);
  expect_rule("http_server.tls.key_pem", "http_server.tls: {enabled: true, cert_pem: x.pem}",
              "http_server.tls: {enabled: false, cert_pem: missing.pem}");
  const std::string tls =
      "http_server: {internal_tls: {enabled: true, cert_pem: x.pem, key_pem: x.pem}";
  expect_rule("http_server.internal_tls.enabled", tls + '}', tls + ", internal_port: 9000}");
}

TEST_F(Validation, Transforms) {
  const std::string key = "client.connect_code_to_unidirectional_disconnect.transforms";
  const auto enabled = [](const std::string& list, const std::string& items) {
    return list + ": [" + items + "]\n" + replaced(list, ".transforms", ".enabled: true");
  };
  const auto with_reason = [&](const std::string& reason) {
    return enabled(key, "{code: 101, to: {code: 3500, reason: " + reason + "}}");
  };
  const std::string good = with_reason(std::string(123, 'x'));
  expect_rule(key + "[0].to.reason", with_reason(std::string(124, 'x')), good);
  expect_rule(key + "[0].to.reason", with_reason("né"), good);
  expect_rule(key + "[0].code", enabled(key, "{to: {code: 3500, reason: x}}"), good);

  const std::string http = "uni_http_stream.connect_code_to_http_response.transforms";
  const std::string item = "{code: 101, to.status_code: 401}";
  expect_rule(http + "[0].to.status_code", enabled(http, "{code: 101}"), enabled(http, item));
  expect_rule(http + "[1].code", enabled(http, item + ',' + item), http + ": []");
}

TEST_F(Validation, PemIsTextBase64OrAPath) {
  for (const std::string& value : {std::string{kPem}, write("x.pem", kPem),
                                   std::string{"LS0tLS1CRUdJTiBYLS0t\nLS0KQUFBQQo="}}) {
    const Loaded loaded = load_key(value);
    EXPECT_EQ(said(loaded), "");
    EXPECT_EQ(loaded.config.http_server.tls.key_pem, kPem);
  }
}

TEST_F(Validation, UnreadablePemNamesTheKeyButNeverShowsKeyMaterial) {
  const std::string start = "command line: http_server.tls.key_pem: the file ";
  EXPECT_TRUE(refused(load_key("no.pem"), start + "it names cannot be read: No such file"));
  EXPECT_TRUE(refused(load_key("hunter2"), start + "it names cannot be read"));
  EXPECT_TRUE(refused(load_key(write("x.der", "\x30\x82")), start + "x.der holds no PEM"));
  EXPECT_TRUE(refused(load_key(std::string(64, 'Q')), start + "it names cannot be read"));
}

TEST_F(Validation, TheReadinessCheckHasAPathOfItsOwn) {
  const std::string api = "http_api.handler_prefix: /ready\n";
  EXPECT_EQ(said(load_yaml(api)), "");
  EXPECT_TRUE(refused(load_yaml(api + "health.enabled: true"),
                      "c.yaml:1: http_api.handler_prefix: is the same as the readiness check's"));
  EXPECT_TRUE(says(load_yaml("health: {enabled: true, handler_prefix: /ready}"), Severity::warning,
                   "c.yaml:1: health.handler_prefix: takes the place"));
}

}  // namespace
}  // namespace gyre::config
