#include "config/schema/secrets.hpp"

#include <random>

#include "config/loader/in_use.hpp"
#include "config/loader/print.hpp"
#include "config/loader/reload.hpp"
#include "config/table.hpp"
#include "tests/config/fixture.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

using Secrets = ConfigTest;

bool is_refused_as_key(const std::string& secret) {
  Config config;
  config.http_api.key = secret;
  Report report;
  check_placeholders(options_in_effect(config), report);
  return report.has_errors();
}

TEST_F(Secrets, APlaceholderOfAnyToolIsRefused) {
  for (const char* text : {"${X:-default}",  "${X:?missing}",
                           "${env:X}",       "prefix${X}",
                           "${A}${B}",       "$X",
                           "$JWT_SECRET",    "$jwt_secret",
                           "$apiKey",        "$env:KEY",
                           "prefix-$SECRET", "prefix$JWT_SECRET",
                           "$(X)",           "$(cat /run/key)",
                           "a$(KEY)b",       "{{ x }}",
                           "{{.Env.KEY}}",   "${{ secrets.KEY }}",
                           "a-{{x}}",        "%X%",
                           "%JWT_SECRET%",   "%env(KEY)%",
                           "<your-secret>",  "<YOUR API KEY>",
                           "<%= key %>",     "@SECRET@",
                           "__API_KEY__",    "#{ApiKey}#",
                           "{api_key}",      "((api-key))",
                           " $X\n"}) {
    EXPECT_TRUE(is_refused_as_key(text)) << text;
  }
}

TEST_F(Secrets, TextThatStandsInForASecretIsRefused) {
  for (const char* text :
       {"changeme", "CHANGE_ME", "a-very-long-secret-change-in-production", "REPLACE_WITH_KEY",
        "your-256-bit-secret", "put_api_key_here", "vault:secret/data/app#key", "op://prod/app/key",
        "ENC[AES256_GCM,data:Tr7o=]", "/run/secrets/api_key", "undefined", "null",
        R"("$SECRET")"}) {
    EXPECT_TRUE(is_refused_as_key(text)) << text;
  }
  for (const char* text : {"secret", "your horse has a stapled battery", "annulled"}) {
    EXPECT_FALSE(is_refused_as_key(text)) << text;
  }
  EXPECT_EQ(said(load_yaml("engine: {type: redis, redis.password: changeme}")), "");
}

TEST_F(Secrets, AReferenceInAUrlsHostIsSaidToBeLiteral) {
  EXPECT_TRUE(mentions(load_yaml("engine: {type: redis, redis.address: '${HOST}:6379'}"),
                       "engine.redis.address: holds a ${...} that is taken literally"));
}

TEST_F(Secrets, WhatAReferenceBringsIntoAnyTextIsWithheld) {
  const std::string url = "http://a/hooks/${GYRE_VAR_TOKEN}";
  const std::string file = write("c.yaml", "rpc.proxy.endpoint: " + url);
  Config config = load({.file = file, .environment = {"GYRE_VAR_TOKEN=sesame"}}).config;
  EXPECT_EQ(withhold_secrets(config, load({.file = file}).config), Strings{"rpc.proxy.endpoint"});
  EXPECT_EQ(config.rpc.proxy.endpoint, url);
}

TEST_F(Secrets, ARandomOneMayHoldAnyCharacter) {
  for (const char* text : {"pa$SWORD", "$kQ3zXv9BnM1wErT7", "$2b$12$R9h/cIPz0gi.URNNX3kh2O",
                           "%q8!Zr4&Lm0^Tt2%", "<k3$J9!xQ7#p2Lw>", "a${9x!Q", "n0$(ab)^7k_=z+",
                           "{3F2504E0-4F89-41D3-9A0C-0305E82C3301}"}) {
    EXPECT_FALSE(is_refused_as_key(text)) << text;
  }
  // Many secrets go in one load as the values of a map.
  Config config;
  config.client.proxy.connect.enabled = true;
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must be repeatable.
  for (int count = 0; count < 1000; ++count) {
    std::string secret(32, ' ');
    for (char& c : secret) c = static_cast<char>('!' + random() % 94);
    config.client.proxy.connect.http.static_headers.emplace_back("a", secret);
  }
  Report report;
  check_placeholders(options_in_effect(config), report);
  EXPECT_FALSE(report.has_errors());
}

TEST_F(Secrets, APlaceholderIsRefusedWhereverItIsInEffect) {
  struct Case {
    std::string key;
    std::string value;
    std::string on;
    std::string off;
  };
  const std::string nats = "broker.type: nats, broker.enabled: ";
  const std::string connect = "client.proxy.connect.enabled: ";
  const std::string named =
      "proxies: [{name: aa, endpoint: 'http://a', http.static_headers: {a: 'Bearer $TOKEN'}}]";
  for (const auto& [key, value, on, off] : std::initializer_list<Case>{
           {"client.token.hmac_previous_secret_key", "$X", "node.name: a",
            "client.token.jwks_public_endpoint: 'https://a/{{x}}?a={{x}}'"},
           {"client.subscription_token.hmac_secret_key", "$X",
            "client.subscription_token.enabled: true", "client.subscription_token.enabled: false"},
           {"http_api.key", "<key>", "node.name: a", "http_api.disabled: true"},
           {"admin.secret", "%X%", "admin.enabled: true, admin.password: a", "node.name: a"},
           {"engine.redis.password", "$(X)", "engine.type: redis", "engine.type: memory"},
           {"engine.redis.address", "redis://:${X}@a", "engine.type: redis", "engine.type: memory"},
           {"engine.redis.address", "redis://a?sentinel_master_name=m&sentinel_password=$X",
            "engine.type: redis", "engine.type: memory"},
           {"broker.nats.url", "nats://a,nats://u:$PASSWORD@b", nats + "true", nats + "false"},
           {"broker.nats.url", "{{ token }}@a", nats + "true", nats + "false"},
           {"client.proxy.connect.endpoint", "http://u:$X@a", connect + "true", connect + "false"},
       }) {
    const std::string setting = ('{' + key + ": '").append(value).append("', ");
    EXPECT_TRUE(refused(load_yaml(setting + on + '}'), "c.yaml:1: " + key + ": holds a place"));
    EXPECT_EQ(said(load_yaml(setting + off + '}')), "");
  }
  EXPECT_EQ(said(load_yaml(named)), "");
  EXPECT_TRUE(
      refused(load_yaml(named + "\nrpc.without_namespace: {proxy_enabled: true, proxy_name: aa}"),
              "c.yaml:1: proxies[aa].http.static_headers: holds a placeholder"));
}

TEST_F(Secrets, AVariableMayNotHoldAPlaceholderEither) {
  for (const char* variable : {"GYRE_HTTP_API_KEY={{ key }}", "KEY=<key>"}) {
    const Loaded loaded = load_yaml("http_api.key: ${KEY}", {variable});
    EXPECT_TRUE(mentions(loaded, "http_api.key: holds a placeholder"));
  }
}

TEST_F(Secrets, AReloadCannotPutAPlaceholderInEffect) {
  Loaded wanted = load_yaml("http_api: {disabled: true, key: $KEY}");
  ASSERT_EQ(said(wanted), "");
  const auto in_use = [](const std::string&) { return false; };
  const ReloadPlan reload = plan_reload({}, wanted.config, in_use, wanted.report);
  EXPECT_TRUE(wanted.report.has_error("http_api.key")) << reload.config.http_api.key;
}

TEST(OptionTable, EveryOptionThatIsNamedLikeASecretIsMarked) {
  Config config;
  config.proxies.emplace_back();
  for (const Option& option : all_options_of(config)) {
    if (!regex_matches(R"((password|secret|secret_key|\.key|key_pem|endpoint|url)$)", option.key)) {
      continue;
    }
    EXPECT_NE(option.secret, Secret::none) << option.key;
  }
}

}  // namespace
}  // namespace gyre::config
