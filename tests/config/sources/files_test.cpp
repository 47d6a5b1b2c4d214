#include <random>

#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using Files = ConfigTest;

struct Sample {
  const char* name;
  std::string text;
};

std::vector<Sample> samples() {
  return {{"c.json", R"({
  "http_server": {"port": 9000},
  "client": {"allowed_origins": ["https://a.example"], "token": {"hmac_secret_key": "Se\u00e7ret"}},
  "channel": {"namespaces": [{"name": "Chat", "history_size": 10, "history_ttl": "5m"}]}
}
)"},
          {"c.yaml", R"(http_server:
  port: 9000
client:
  allowed_origins: [https://a.example]
  token:
    hmac_secret_key: Seçret
channel:
  namespaces:
    - name: Chat
      history_size: 10
      history_ttl: 5m
)"},
          {"c.toml", R"([http_server]
port = 9000
[client]
allowed_origins = ["https://a.example"]
token.hmac_secret_key = "Seçret"
[[channel.namespaces]]
name = "Chat"
history_size = 10
history_ttl = "5m"
)"}};
}

void expect_sample(const Loaded& loaded) {
  EXPECT_EQ(said(loaded), "");
  const Config& config = loaded.config;
  EXPECT_EQ(config.http_server.port, 9000);
  EXPECT_EQ(config.client.allowed_origins, Strings{"https://a.example"});
  EXPECT_EQ(config.client.token.hmac_secret_key, "Seçret");
  ASSERT_EQ(config.channel.namespaces.size(), 1U);
  EXPECT_EQ(config.channel.namespaces[0].name, "Chat");
  EXPECT_EQ(config.channel.namespaces[0].history_size, 10);
  EXPECT_EQ(config.channel.namespaces[0].history_ttl, 5min);
}

TEST_F(Files, MeanTheSameInEveryFormatHoweverTheyAreSaved) {
  for (const auto& [name, text] : samples()) {
    for (const std::string& saved :
         {text, "\xEF\xBB\xBF" + text, replaced(text, "\n", "\r\n"),
          text.substr(0, text.size() - 1), replaced(text, "9000", "\"9000\""),
          replaced(replaced(text, "http_server", "HTTP_Server"), "name", "NAME")}) {
      SCOPED_TRACE(saved);
      expect_sample(load_file(name, saved));
    }
  }
}

TEST_F(Files, ErrorsGiveFileLineKeyAndRemedy) {
  const int lines[] = {4, 11, 9};
  const int* line = lines;
  for (const auto& [name, text] : samples()) {
    EXPECT_EQ(said(load_file(name, replaced(replaced(text, "5m", "5 min"), "\n", "\r\n"))),
              name + (':' + std::to_string(*line++)) +
                  ": channel.namespaces[Chat].history_ttl: \"5 min\" is not a duration; write a "
                  "number and a unit (ms, s, m or h), such as 500ms or 1m30s\n");
  }
}

TEST_F(Files, EveryErrorIsListed) {
  const Loaded loaded = load_yaml(
      "http_server: {port: 65536}\nhealth: {enabled: maybe}\nclient: {write_with_timer: true}\n");
  ASSERT_EQ(loaded.report.problems().size(), 3U) << said(loaded);
  EXPECT_EQ(loaded.report.problems()[0].where, "c.yaml:1");
  EXPECT_EQ(loaded.report.problems()[1].where, "c.yaml:2");
  EXPECT_EQ(loaded.report.problems()[2].where, "c.yaml:3");
}

TEST_F(Files, AnEmptyFileGetsAWarning) {
  for (const std::string name : {"c.json", "c.yml", "c.toml"}) {
    EXPECT_TRUE(says(load_file(name, "\n"), Severity::warning, name + ": holds no settings"));
  }
  for (const std::string name : {"c.yml", "c.toml"}) {
    EXPECT_TRUE(says(load_file(name, "# A\n"), Severity::warning, name + ": holds no settings"));
  }
}

TEST_F(Files, ACharacterThatOnlyLooksRightIsNamed) {
  EXPECT_TRUE(mentions(load_file("c.toml", "a = 1\nb\u00a0= 2"), "line 2 has a no-break space"));
  EXPECT_TRUE(
      mentions(load_file("c.json", "{\u201ca\u201d: 1}"), "line 1 has a typographic quote"));
}

TEST_F(Files, YamlNeverTakesALookalikeForTextUnlessItIsQuoted) {
  for (const std::string value : {"\u201cs\u201d", "\u201es", "s\u2019", "\u00abs\u00bb", "s\u00a0",
                                  "s\u00a0# old", "\u200bs", "s\u2028", "\u2013 s"}) {
    EXPECT_TRUE(refused(load_yaml("http_api:\n  key: " + value), "c.yaml:2: YAML would take a"));
    EXPECT_EQ(load_yaml("http_api.key: '" + value + "'").config.http_api.key, value);
  }
  EXPECT_EQ(said(load_yaml("# \u201ca\u201d\u00a0\nnode.name: Ann\u2019s \u2013 caf\u00e9")), "");
}

TEST_F(Files, AnInvisibleCharacterInQuotesIsNamed) {
  EXPECT_TRUE(says(load_yaml("http_api.key: 's\u200b'"), Severity::warning,
                   "c.yaml:1: http_api.key: holds a zero-width space"));
  EXPECT_TRUE(says(load_yaml("rpc.proxy.http_headers: ['a\u00a0']"), Severity::warning,
                   "c.yaml:1: rpc.proxy.http_headers: holds a no-break space"));
  EXPECT_TRUE(
      refused(load_yaml("node.threads: '2\u00a0'"),
              "c.yaml:1: node.threads: \"2\u00a0\" is not a whole number; it holds a no-b"));
  EXPECT_TRUE(refused(load_file("c.json", "{\"node\": {\n\"name\u00a0\": 1}}"),
                      "c.json:2: node: a key holds a no-break space"));
}

TEST_F(Files, LookalikesInAnEnvFileAreRefusedOnlyInGyresVariables) {
  const auto load_env = [](const std::string& line) {
    return load({.env_file = write(".env", "OTHER=\u201ca\u201d\n" + line)});
  };
  EXPECT_EQ(said(load_env("GYRE_HTTP_API_KEY='\u201cs\u201d'")), "");
  for (const char* line : {"GYRE_HTTP_API_KEY=\u201cs\u201d", "GYRE_HTTP_API_KEY=s\u00a0",
                           "export\u00a0GYRE_HTTP_API_KEY=s"}) {
    EXPECT_TRUE(refused(load_env(line), ".env:2: this line has a "));
  }
}

TEST_F(Files, TheMistakeBehindASyntaxErrorIsNamed) {
  struct Case {
    const char* name;
    const char* text;
    const char* hint;
  };
  for (const auto& [name, text, hint] : std::initializer_list<Case>{
           {"c.json", "{\"a\": 1, // b\n}", "check the commas"},
           {"c.json", "[1, /* b */\n]", "check the commas"},
           {"c.json", "{\"a\": }", "c.json:1: invalid JSON"},
           {"c.json", "{\n# a\n}", "line 2 has a comment of another format: start it with //"},
           {"c.toml", "a = 1\n; b\n", "line 2 has a comment of another format: start it with #"},
           {"c.toml", "# \u201ca\u201d\na = \u201cb\u201d", "line 2 has a typographic quote"},
           {"c.toml", "a = 1 # \u201ca\u201d\nb\n", "give each key once"},
           {"c.yaml", "a: \"b\u201d\nc: 1\nd: 1\ne: \"f\"", "line 1 has a typographic quote"},
           {"c.yaml", "a: 1\nb: [c\n", "c.yaml:2: invalid YAML"},
           {"c.yaml", "a: 1\nb: [c\n", "the file ends too early"},
           {"c.yaml", "\n{a: 1},\n", "c.yaml:2: invalid YAML; look for a stray comma"}}) {
    const Loaded loaded = load_file(name, text);
    EXPECT_TRUE(refused(loaded, name));
    EXPECT_TRUE(mentions(loaded, hint)) << text;
  }
}

TEST_F(Files, OneThatCannotBeReadIsNamedWithTheCause) {
  EXPECT_TRUE(refused(load({.file = "no.json"}), "no.json: cannot be read: No such file"));
  EXPECT_TRUE(refused(load_file("c.ini", ""), "c.ini: the extension names no format"));
  EXPECT_TRUE(
      refused(load_yaml("\nnode: {name: caf\xE9}"), "c.yaml:2: this line is not valid UTF-8"));
  EXPECT_TRUE(refused(load_yaml({"\xFF\xFEx\0", 4}), "c.yaml:1: this line is not valid UTF-8"));
  EXPECT_TRUE(refused(load_yaml(std::string((4 << 20) + 1, ' ')), "c.yaml: is larger than 4 MiB"));
}

TEST_F(Files, SyntaxErrorsGiveTheLineAndQuoteNoSecret) {
  for (const auto& [name, text] : {Sample{"c.json", "{\n\"key\": \"hunter2\n}"},
                                   {"c.json", "{\n\"key\": \"hunter2\",\n}"},
                                   {"c.yaml", "a: 1\nkey: *hunter2"},
                                   {"c.yaml", "a: 1\nkey: !hunter2"},
                                   {"c.toml", "a = 1\nkey = hunter2"}}) {
    const Loaded loaded = load_file(name, text);
    EXPECT_TRUE(refused(loaded, name + std::string{":2: "}));
    EXPECT_FALSE(mentions(loaded, "hunter2"));
  }
  EXPECT_TRUE(
      load_yaml("http_api:\n  key: \"open\nhealth:\n  enabled: true\n").report.has_errors());
}

TEST_F(Files, NestingAndAliasesAreBounded) {
  EXPECT_TRUE(refused(load_file("c.json", std::string(100'000, '[')), "c.json:1: nesting"));
  EXPECT_TRUE(
      refused(load_yaml(std::string(100, '[') + std::string(100, ']')), "c.yaml:1: nesting"));
  std::string text = "x-0: &0 " + std::string(100'000, 'x') + '\n';
  for (int level = 1; level < 25; ++level) {
    text += replaced(replaced("x-N: &N [*P, *P]\n", "N", std::to_string(level)), "P",
                     std::to_string(level - 1));
  }
  EXPECT_TRUE(mentions(load_yaml(text), "aliases expand"));
}

TEST_F(Files, YamlMergesPreferOwnKeysThenTheFirstSource) {
  const Loaded loaded = load_yaml(R"(
x-short: &short {history_size: 1, history_ttl: 1s}
x-long: &long {history_size: 9, history_ttl: 9s, presence: true}
channel:
  namespaces:
    - {name: aa, history_size: 5, <<: [*short, *long]}
)");
  ASSERT_EQ(said(loaded), "");
  const ChannelOptions& options = loaded.config.channel.namespaces.at(0);
  EXPECT_EQ(options.history_size, 5);
  EXPECT_EQ(options.history_ttl, 1s);
  EXPECT_TRUE(options.presence);
}

TEST_F(Files, ValuesAreCoercedToTheOptionsType) {
  const Loaded loaded = load_file("c.json", R"({"node.name": 9000, "health.enabled": 1,
      "http_api": {"insecure": "true", "handler_prefix": "/v1//"}, "log": {"level": "WARN"},
      "client": {"allowed_origins": "*", "write_delay": 2000000}})");
  ASSERT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.node.name, "9000");
  EXPECT_TRUE(loaded.config.health.enabled);
  EXPECT_TRUE(loaded.config.http_api.insecure);
  EXPECT_EQ(loaded.config.http_api.handler_prefix, "/v1");
  EXPECT_EQ(loaded.config.log.level, LogLevel::warn);
  EXPECT_EQ(loaded.config.client.allowed_origins, Strings{"*"});
  EXPECT_EQ(loaded.config.client.write_delay, 2ms);
}

TEST_F(Files, ASecretThatLooksLikeANumberKeepsItsSpelling) {
  EXPECT_EQ(load_yaml("http_api: {key: 0012e30}").config.http_api.key, "0012e30");
}

TEST_F(Files, ZeroAndEmptyKeepTheDefault) {
  const Loaded loaded = load_yaml(
      "client: {channel_limit: 0, ping_interval: null}\n"
      "channel: {private_prefix: ''}");
  EXPECT_TRUE(
      says(loaded, Severity::warning, "c.yaml:1: client.channel_limit: 0 counts as not set"));
  EXPECT_EQ(loaded.config.client.channel_limit, 128);
  EXPECT_EQ(loaded.config.client.ping_interval, 25s);
  EXPECT_EQ(loaded.config.channel.private_prefix, "$");
}

TEST_F(Files, ABareDurationBelowAMillisecondGetsAWarning) {
  EXPECT_TRUE(says(load_yaml("shutdown: {timeout: 999999}"), Severity::warning,
                   "c.yaml:1: shutdown.timeout: 999999 without a unit is nanoseconds"));
  EXPECT_EQ(said(load_yaml("shutdown: {timeout: 1000000}")), "");
}

TEST_F(Files, AnUnknownKeyGetsTheNearestKeyAsAHint) {
  EXPECT_TRUE(says(load_yaml("client:\n  alowed_origins: ['*']"), Severity::unknown,
                   "c.yaml:2: client.alowed_origins: unknown key, ignored; did you mean "
                   "client.allowed_origins?"));
  EXPECT_TRUE(says(load_yaml("server.port: 1"), Severity::unknown,
                   "c.yaml:1: server.port: unknown key, ignored; did you mean http_server.port?"));
  EXPECT_TRUE(
      says(load_yaml("admin: {enable: true}"), Severity::unknown, "c.yaml:1: admin.enable"));
}

TEST_F(Files, AKeyGivenTwiceIsRefusedHoweverItIsSpelled) {
  for (const char* text :
       {"node: {name: a,\n name: b}", "node: {name: a,\n NAME: b}", "node: {name: a}\nnode.name: b",
        "x-a: &a {name: a,\n name: b}\nnode: {<<: *a}"}) {
    EXPECT_TRUE(refused(load_yaml(text), "c.yaml:2: node.name: is given twice, first on line 1"));
  }
  EXPECT_TRUE(
      refused(load_yaml("node: {<<: {name: a},\n <<: {name: b}}"), "c.yaml:2: << is given"));
  EXPECT_TRUE(refused(load_yaml("rpc.proxy.http.static_headers: [{key: a, value: b, Value: c}]"),
                      "c.yaml:1: rpc.proxy.http.static_headers: an entry is not one key"));
}

TEST_F(Files, TheWrongShapeIsRefused) {
  EXPECT_TRUE(refused(load_yaml("[1]"), "c.yaml:1: the file is not a map"));
  EXPECT_TRUE(refused(load_yaml("log: true"), "c.yaml:1: log: is a section"));
  EXPECT_TRUE(refused(load_yaml("node: {name: [a]}"), "c.yaml:1: node.name: is given a list"));
  EXPECT_TRUE(refused(load_yaml("channel: {namespaces: [chat]}"),
                      "c.yaml:1: channel.namespaces: an item is not a map"));
}

TEST_F(Files, DamageNeverCrashesAndEveryErrorHasAPlace) {
  constexpr std::string_view kSyntax = "{}[]\"':,.=#&*!|>-\\ \n\t0";
  std::mt19937 random{7};
  for (const auto& [name, text] : samples()) {
    for (int round = 0; round < 60; ++round) {
      std::string damaged = text;
      const std::size_t at = random() % text.size();
      const std::size_t length = random() % 3;
      damaged.replace(at, length, 1, kSyntax[random() % kSyntax.size()]);
      const Loaded loaded = load_file(name, damaged);
      for (const Problem& problem : loaded.report.problems()) {
        ASSERT_TRUE(problem.where.starts_with(name)) << to_string(problem) << '\n' << damaged;
      }
    }
  }
}

}  // namespace
}  // namespace gyre::config
