#include "config/loader/in_use.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

constexpr const char* kRedis = "engine.type: redis";
constexpr const char* kNats = "broker.enabled: true, broker.type: nats";
constexpr const char* kLimiter = "client.rate_limit.redis_user_command";

class Engines : public ConfigTest {
 protected:
  static Loaded load_line(const std::string& first, const std::string& second = "") {
    return load_yaml('{' + first + ", " + second + '}');
  }

  static void expect_setting(const std::string& engine, const std::string& key,
                             const std::string& bad, const std::string& good,
                             Severity severity = Severity::error) {
    EXPECT_TRUE(says(load_line(engine, key + ": " + bad), severity, "c.yaml:1: " + key)) << bad;
    EXPECT_EQ(said(load_line(engine, key + ": " + good)), "") << good;
  }

  static Strings resolved(const std::string& settings) {
    Loaded loaded = load_line(settings);
    EXPECT_EQ(said(loaded), "");
    Strings keys;
    for (const auto& [key, redis] : redis_in_use(loaded.config)) {
      EXPECT_EQ(redis->shards.size(), 1U) << key;
      keys.push_back(key);
    }
    return keys;
  }
};

TEST_F(Engines, SqliteNeedsAFileAndIsItsOwnBroker) {
  const std::string sqlite = "engine.type: sqlite, engine.sqlite.path: a.db";
  EXPECT_EQ(load_line(sqlite).config.engine.type, EngineType::sqlite);
  for (const char* bad : {"''", "data/", "':memory:'"}) {
    expect_setting("engine.type: sqlite", "engine.sqlite.path", bad, "a.db");
  }
  expect_setting("engine.type: memory", "engine.sqlite.path", "a.db", "''", Severity::warning);
  expect_setting(sqlite, "broker.enabled", "true", "false");
  expect_setting(sqlite, "broker.type", "sqlite", "memory");
  expect_setting(sqlite + ", presence_manager.enabled: true", "presence_manager.type", "sqlite",
                 "redis");
  EXPECT_EQ(said(load_line(sqlite, "channel.without_namespace.presence: true")), "");
}

TEST_F(Engines, OnlyTheRedisSectionsInUseAreChecked) {
  const std::string limiter = kLimiter;
  const std::string all_redis =
      "engine.type: redis, broker: {enabled: true, type: redis}, "
      "presence_manager: {enabled: true, type: redis}, ";
  EXPECT_EQ(resolved("engine: {type: memory, redis: {address: [a, b], prefix: '{'}}, "
                     "broker: {enabled: false, type: redis}"),
            Strings{});
  EXPECT_EQ(resolved(std::string{kRedis} + ", " + kNats), Strings{"engine.redis"});
  EXPECT_EQ(resolved(all_redis + "engine.redis.address: a"),
            (Strings{"broker.redis", "presence_manager.redis"}));
  EXPECT_EQ(resolved(all_redis + limiter + ": {enabled: true, redis.reuse_from_engine: true}"),
            (Strings{"engine.redis", "broker.redis", "presence_manager.redis"}));
  EXPECT_EQ(resolved(limiter + ".enabled: true"), Strings{limiter + ".redis"});
}

TEST_F(Engines, VariablesAndFlagsChooseThem) {
  const Loaded loaded = load(
      {.environment = {"CENTRIFUGO_ENGINE_REDIS_ADDRESS=a:1 redis://b:2", "GYRE_VAR_DOT=.",
                       R"(GYRE_BROKER_NATS_RAW_MODE_CHANNEL_REPLACEMENTS={":":"${GYRE_VAR_DOT}"})"},
       .flags = {{"engine.type", "redis"},
                 {"broker.enabled", "true"},
                 {"broker.type", "nats"},
                 {"broker.nats.raw_mode.enabled", "true"}}});
  ASSERT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.effective_broker().type, EngineType::nats);
  EXPECT_EQ(loaded.config.effective_presence_manager().redis.shards.size(), 2U);
  EXPECT_EQ(loaded.config.broker.nats.raw_mode.channel_replacements.at(0).second, ".");
}

TEST_F(Engines, OnlyABrokerMayBeNats) {
  expect_setting("node.name: a", "engine.type", "nats", "redis");
  expect_setting("presence_manager.enabled: true", "presence_manager.type", "nats", "redis");
  expect_setting("broker.enabled: false", "broker.type", "kafka", "nats");
}

TEST_F(Engines, AMissingKindOfBrokerIsRefusedOnlyWhenInUse) {
  for (const std::string type : {"postgres", "redisnats"}) {
    Sources sources{.file = write("c.yaml", "broker: {type: " + type + ", postgres.dsn: x}")};
    EXPECT_EQ(said(load(sources)), "");
    sources.environment = {"GYRE_BROKER_ENABLED=1"};
    EXPECT_TRUE(refused(load(sources), "c.yaml:1: broker.type: asks for "));
    sources.flags = {{"broker.type", "redis"}};
    EXPECT_EQ(said(load(sources)), "");
  }
}

TEST_F(Engines, RedisSettingsMustBeAbleToWork) {
  expect_setting(kRedis, "engine.redis.prefix", "'{app}'", "'app:1'");
  expect_setting(kRedis, "engine.redis.client_name", "'my app'", "my-app");
  expect_setting(kRedis, "engine.redis.io_timeout", "-1s", "1ms");
  expect_setting(kRedis, "engine.redis.db", "-1", "15");
  expect_setting(kRedis, "engine.redis.tls", "{enabled: true, server_ca_pem: no.pem}",
                 "{enabled: false, server_ca_pem: no.pem}");
  expect_setting(kRedis, "engine.redis.tls", "{enabled: true, key_pem: '-----BEGIN K'}",
                 "{enabled: true}");
}

TEST_F(Engines, RedisTuningWithoutEffectGetsANote) {
  for (const char* key :
       {"engine.redis.history_use_lists", "broker.redis.force_resp2",
        "presence_manager.redis.presence_user_mapping", "engine.redis.presence_hash_field_ttl",
        "client.rate_limit.redis_user_command.redis.replica_client.enabled"}) {
    expect_setting(kRedis, key, "true", "false", Severity::note);
  }
}

TEST_F(Engines, PresenceMustOutlastItsRenewal) {
  const std::string wanted = "channel.without_namespace.presence: true, ";
  expect_setting(wanted + kRedis, "engine.redis.presence_ttl", "27s", "28s");
  expect_setting(kRedis, "engine.redis.presence_ttl", "27s", "28s", Severity::warning);
  expect_setting(wanted + "presence_manager: {enabled: true, type: redis}",
                 "presence_manager.redis.presence_ttl", "27s", "28s");
  EXPECT_EQ(said(load_line(wanted + "client.presence_update_interval: 5m")), "");
}

TEST_F(Engines, PresenceInMemoryUnderASharedBrokerGetsAWarning) {
  const std::string wanted = "channel.namespaces: [{name: aa, presence: true}], ";
  expect_setting(wanted + kNats, "engine.type", "memory", "redis", Severity::warning);
  expect_setting(wanted + kRedis + ", presence_manager.enabled: true", "presence_manager.type",
                 "memory", "redis", Severity::warning);
}

TEST_F(Engines, TheSharedLimiterHasARedisAndCheckedLimits) {
  const std::string limiter = kLimiter;
  const std::string on = limiter + ".enabled: true";
  expect_setting(on, limiter + ".redis.reuse_from_engine", "true", "false");
  expect_setting(on, limiter + ".redis.address", "a", "'a:1'");
  expect_setting(on + ", " + limiter + ".connect.enabled: true", limiter + ".connect.buckets",
                 "[{rate: 1}]", "[{rate: 1, interval: 1s}]");
  EXPECT_TRUE(refused(load_line(on, limiter + ".total.enabled: true"),
                      "c.yaml:1: " + limiter + ".total.enabled"));
}

TEST_F(Engines, AFaultyNatsUrlIsNotShown) {
  for (const std::string good : {"a", "'nats://u:p%2F@w@a:65535, tls://token@[::1]:1/'"}) {
    EXPECT_EQ(said(load_line(kNats, "broker.nats.url: " + good)), "");
  }
  for (const std::string bad : {",", "http://u:hunter2@a", "wss://u:hunter2@a", "nats://u:hunter2@",
                                "nats://u:hunter2", "nats://u:hunter2%@a", "nats://u:x,hunter2/@a",
                                "nats://a:65536", "nats://a:1 nats://b:1"}) {
    const Loaded loaded = load_line(kNats, "broker.nats.url: '" + bad + "'");
    EXPECT_TRUE(refused(loaded, "c.yaml:1: broker.nats.url: ")) << bad;
    EXPECT_FALSE(mentions(loaded, "hunter2"));
  }
}

TEST_F(Engines, NatsSubjectsMustBeWellFormed) {
  for (const char* bad : {"'a b'", "a.", "a..b", "'a.*'", "'>'"}) {
    expect_setting(kNats, "broker.nats.prefix", bad, "app.prod");
  }
  const std::string raw = std::string{kNats} + ", broker.nats.raw_mode.enabled: true";
  expect_setting(raw, "broker.nats.raw_mode.prefix", ".a", "a.");
  expect_setting(raw, "broker.nats.raw_mode.channel_replacements", "{':': ' '}", "{':': .}");
  expect_setting(raw, "broker.nats.raw_mode.channel_replacements", "{'': a}", "{a: ''}");
  expect_setting(kNats, "broker.nats.tls", "{enabled: true, server_ca_pem: no.pem}",
                 "{enabled: true}");
}

TEST_F(Engines, ATagsFilterInRawModeIsRefused) {
  expect_setting(std::string{kNats} + ", broker.nats.raw_mode.enabled: true",
                 "channel.without_namespace.allow_tags_filter", "true", "false");
}

TEST_F(Engines, SkipSenderInRawModeIsRefused) {
  expect_setting(std::string{kNats} + ", broker.nats.raw_mode.enabled: true",
                 "channel.without_namespace.skip_sender", "true", "false");
}

TEST_F(Engines, WhatNatsCannotDoGetsAWarning) {
  const std::string channel = "channel.without_namespace.";
  expect_setting(kNats, channel + "force_positioning", "true", "false", Severity::warning);
  EXPECT_TRUE(
      says(load_line(kNats, "channel.namespaces: [{name: aa, history_size: 1, history_ttl: 1s}]"),
           Severity::warning, "c.yaml:1: channel.namespaces[aa].history_size: cannot work"));
  for (const std::string option : {"join_leave: true", "allowed_delta_types: fossil"}) {
    EXPECT_EQ(said(load_line(kNats, channel + option)), "");
    EXPECT_TRUE(says(load_line(kNats, channel + option + ", broker.nats.raw_mode.enabled: true"),
                     Severity::warning, "c.yaml:1: " + channel));
  }
}

TEST_F(Engines, BansThatCentrifugoHasStoredAreNotSilentlyDropped) {
  for (const std::string section : {"user_block", "token_revoke", "user_tokens_invalidate"}) {
    const std::string key = section + ".storage_type";
    const std::string store = section + ".redis.address: a, ";
    expect_setting(store + kRedis, key, "redis", "''");
    expect_setting(store + kNats, key, "redis", "memory");
    expect_setting(store + kRedis, key, "database", "memory");
    expect_setting(store + kRedis, key, "disk", "memory");
  }
  EXPECT_TRUE(refused(load_variables({"CENTRIFUGO_USER_BLOCK_STORAGE_TYPE=redis"}),
                      "CENTRIFUGO_USER_BLOCK_STORAGE_TYPE"));
}

}  // namespace
}  // namespace gyre::config
