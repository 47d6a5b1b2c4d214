#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using ClientSection = ConfigTest;

TEST_F(ClientSection, OriginPatternMustBeAbleToMatch) {
  expect_rule("client.allowed_origins", "client.allowed_origins: ['http://[a']",
              "client.allowed_origins: ['http://{a,b}:*']");
  EXPECT_TRUE(says(load_yaml("client.allowed_origins: [https://a.example/]"), Severity::warning,
                   "c.yaml:1: client.allowed_origins: \"https://a.example/\" matches no origin"));
}

TEST_F(ClientSection, OriginPatternMustNotMatchOtherPeoplesDomains) {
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

TEST_F(ClientSection, PingsAndWrites) {
  expect_rule("client.pong_timeout", "client.pong_timeout: 25s", "client.pong_timeout: 24s");
  expect_rule("client.ping_interval", "client.ping_interval: -1s",
              "client: {ping_interval: -1s, pong_timeout: -2s}");
  expect_rule("client.write_with_timer", "client.write_with_timer: true",
              "client: {write_with_timer: true, write_delay: 1ms}");
  expect_rule("client.max_messages_in_frame", "client.max_messages_in_frame: -2",
              "client.max_messages_in_frame: -1");
}

TEST_F(ClientSection, PersonalChannel) {
  const std::string key = "client.subscribe_to_user_personal_channel";
  const std::string text =
      key + ": {enabled: true, personal_channel_namespace: aa, single_connection: true}\n";
  const std::string good = text + "channel.namespaces: [{name: aa, presence: true}]";
  expect_rule(key + ".personal_channel_namespace", text, good);
  expect_rule(key + ".single_connection", text + "channel.namespaces: [{name: aa}]", good);
}

TEST_F(ClientSection, Transforms) {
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

}  // namespace
}  // namespace gyre::config
