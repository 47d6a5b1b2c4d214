#include "config/loader/reload.hpp"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "config/table.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

std::string describe_changes(const std::vector<Change>& changes) {
  std::string text;
  for (const auto& [key, how] : changes) text.append(key).append(" ").append(how).append("; ");
  return text;
}

class Reloading : public ConfigTest {
 protected:
  static Config valid(std::string_view yaml) {
    Loaded loaded = load_yaml(yaml);
    EXPECT_FALSE(loaded.report.has_errors()) << said(loaded);
    return std::move(loaded.config);
  }

  ReloadPlan plan(const Config& running, const Config& wanted) {
    return plan_reload(
        running, wanted, [this](const std::string& key) { return in_use.contains(key); }, report);
  }

  std::set<std::string> in_use;
  Report report;
};

TEST_F(Reloading, EveryOptionIsAppliedOrDeferredAsTheReferenceSays) {
  in_use = {"channel.proxy.subscribe",
            "channel.proxy.publish",
            "channel.proxy.sub_refresh",
            "channel.proxy.map_publish",
            "channel.proxy.map_remove",
            "channel.proxy.shared_poll_refresh",
            "rpc.proxy"};
  Config wanted;
  std::set<std::string> reloading;
  std::set<std::string> others;
  for (const Option& option : options_of(wanted)) {
    if (auto* const* text = std::get_if<std::string*>(&option.member)) {
      **text += 'x';
    } else if (auto* const* number = std::get_if<std::int64_t*>(&option.member)) {
      ++**number;
    } else if (auto* const* list = std::get_if<Strings*>(&option.member)) {
      (*list)->emplace_back("x");
    } else if (const auto* maps = std::get_if<ListOfMaps>(&option.member)) {
      maps->reset(1);
    } else {
      continue;
    }
    (option.reloads ? reloading : others).insert(option.key);
  }

  const ReloadPlan reload = plan({}, wanted);

  EXPECT_TRUE(reloading.contains("http_api.key"));
  EXPECT_TRUE(others.contains("http_server.port"));
  for (const Change& change : reload.applied) EXPECT_EQ(reloading.erase(change.key), 1U);
  for (const Change& change : reload.awaiting_restart) EXPECT_EQ(others.erase(change.key), 1U);
  EXPECT_TRUE(reloading.empty() && others.empty());
}

TEST_F(Reloading, NamespacesAreMatchedByName) {
  const ReloadPlan reload = plan(
      valid("channel: {namespaces: [{name: old}, {name: same}, {name: chat}]}"),
      valid("channel: {namespaces: [{name: chat, presence: true}, {name: new}, {name: same}]}"));

  EXPECT_EQ(describe_changes(reload.applied),
            "channel.namespaces[chat].presence changed; channel.namespaces[new] added; "
            "channel.namespaces[old] removed; ");
  EXPECT_EQ(describe_changes(reload.awaiting_restart), "");
}

TEST_F(Reloading, AProxyIsFixedFromItsFirstUse) {
  in_use = {"proxies[busy]", "proxies[gone]"};
  const ReloadPlan reload = plan(valid("proxies: [{name: busy, endpoint: 'http://a'}, "
                                       "{name: idle, endpoint: 'http://a'}, "
                                       "{name: gone, endpoint: 'http://a'}]"),
                                 valid("proxies: [{name: busy, endpoint: 'http://b'}, "
                                       "{name: idle, endpoint: 'http://b'}, "
                                       "{name: new, endpoint: 'http://b'}]"));

  EXPECT_EQ(describe_changes(reload.applied),
            "proxies[idle].endpoint changed; proxies[new] added; ");
  EXPECT_EQ(describe_changes(reload.awaiting_restart),
            "proxies[busy].endpoint changed; proxies[gone] removed; ");
}

TEST_F(Reloading, AListenerKeepsItsCertificateUntilARestartTurnsTlsOff) {
  Config running;
  running.http_server.tls = {.enabled = true, .cert_pem = "certificate", .key_pem = "key"};

  const ReloadPlan reload = plan(running, {});

  EXPECT_EQ(describe_changes(reload.applied), "");
  EXPECT_EQ(reload.config.http_server.tls.key_pem, "key");
  EXPECT_FALSE(report.has_errors());
}

TEST_F(Reloading, ANamespaceMayGoThoughItsRateLimitMustStay) {
  const ReloadPlan reload = plan(valid("channel: {namespaces: [{name: feed}]}\n"
                                       "client.rate_limit.client_command.publish:\n"
                                       "  namespace_overrides: [{namespace_name: feed}]"),
                                 {});

  EXPECT_FALSE(report.has_errors());
  EXPECT_EQ(describe_changes(reload.applied), "channel.namespaces[feed] removed; ");
}

TEST_F(Reloading, AnOptionThatDependsOnADeferredOneIsRefused) {
  const ReloadPlan reload =
      plan(valid("engine: {type: redis, redis: {presence_ttl: 5s}}"),
           valid("engine: {type: redis}\nchannel: {without_namespace: {presence: true}}"));

  EXPECT_EQ(describe_changes(reload.awaiting_restart), "engine.redis.presence_ttl changed; ");
  ASSERT_TRUE(report.has_errors());
  EXPECT_EQ(report.problems()[0].remedy, "restart the server");
}

TEST_F(Reloading, ANamespaceKeepsItsTypeAndItsMode) {
  const auto config = [](const std::string& options) {
    return valid("channel.namespaces: [{name: aa, " + options + "}]");
  };
  const std::string map = "subscription_type: map, map.key_ttl: 1s, map.mode: ";
  const Config running = config(map + "ephemeral");

  plan(running, config(map + "ephemeral, map.max_keys: 5"));
  EXPECT_FALSE(report.has_errors());
  plan(running, config(map + "recoverable"));
  plan(running, config("presence: true"));
  ASSERT_EQ(report.problems().size(), 2);
  EXPECT_EQ(report.problems()[0].key, "channel.namespaces[aa].map.mode");
  EXPECT_EQ(report.problems()[1].key, "channel.namespaces[aa].subscription_type");
}

TEST_F(Reloading, ARemovedNamespaceComesBackOnlyWithItsType) {
  const Config stream = valid("channel.namespaces: [{name: aa}]");
  const Config none = valid("{}");
  const Config running = plan(plan(stream, none).config, none).config;
  plan(running, stream);
  EXPECT_FALSE(report.has_errors());
  plan(running,
       valid("channel.namespaces: [{name: aa, subscription_type: map, map.mode: persistent}]"));
  EXPECT_TRUE(report.has_errors());
}

TEST_F(Reloading, TheFirstMapNeedsAStoreThatIsRunningAlready) {
  const std::string nats = "broker: {enabled: true, type: nats}\n";
  plan(valid(nats),
       valid(nats +
             "map_broker.type: redis\n"
             "channel.namespaces: [{name: aa, subscription_type: map, map.mode: persistent}]"));
  ASSERT_EQ(report.problems().size(), 1);
  EXPECT_EQ(report.problems()[0].key, "map_broker.type");
}

}  // namespace
}  // namespace gyre::config
