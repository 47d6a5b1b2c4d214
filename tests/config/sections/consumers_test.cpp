#include <map>
#include <string>
#include <utility>

#include "config/loader/print.hpp"
#include "config/sections/postgres_dsn.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using ConsumerOptions = ConfigTest;

std::string enabled_consumer(const std::string& type, const std::string& keys) {
  return "consumers: [{name: app, enabled: true, type: " + type + ", " + type + ": {" + keys +
         "}}]";
}

const std::string kOutboxKeys = "dsn: 'host=db', outbox_table_name: outbox";
const std::string kKafkaKeys = "brokers: [a], topics: [t], consumer_group: g";
const std::string kStreamKeys = "streams: [s], consumer_group: g";

TEST_F(ConsumerOptions, EveryItemNeedsANameOfItsOwnAndAKnownType) {
  const std::string good = "consumers: [{name: my_app, enabled: false, type: aws_sqs}]";
  expect_rule("consumers[my-app].name", replaced(good, "my_app", "my-app"), good);
  expect_rule("consumers[a].name", replaced(good, "my_app", "a"), good);
  expect_rule("consumers[my_app].type", replaced(good, "aws_sqs", "rabbit"), good);
  expect_rule("consumers[my_app].type", replaced(good, ", type: aws_sqs", ""), good);
  EXPECT_TRUE(mentions(load_yaml(replaced(good, "}", "}, {name: my_app, type: kafka}")), "taken"));
  EXPECT_TRUE(says(load_yaml(replaced(good, "enabled: false, ", "")), Severity::warning,
                   "c.yaml:1: consumers[my_app].enabled: is not set"));
}

TEST_F(ConsumerOptions, AnEnabledItemNeedsItsRequiredOptions) {
  for (const auto& [type, keys] : {std::pair<std::string, std::string>{"postgresql", kOutboxKeys},
                                   {"kafka", kKafkaKeys},
                                   {"redis_stream", kStreamKeys}}) {
    for (std::size_t at = 0; at < keys.size();) {
      const std::size_t end = std::min(keys.find(", ", at), keys.size() - 2) + 2;
      const std::string name = keys.substr(at, keys.find(':', at) - at);
      const std::string without = enabled_consumer(type, keys.substr(0, at) + keys.substr(end));
      expect_rule(std::string{"consumers[app]."}.append(type).append(".").append(name), without,
                  enabled_consumer(type, keys));
      EXPECT_EQ(said(load_yaml(replaced(without, "true", "false"))), "");
      at = end;
    }
  }
}

TEST_F(ConsumerOptions, AnItemInPlaceOfTheListIsRefusedAndNotQuoted) {
  for (const std::string item : {R"({"name": "app", "postgresql": {"dsn": "password=hunter2"}})",
                                 "postgres://gyre:hunter2@db", "host=db password=hunter2"}) {
    const Loaded loaded = load_yaml("log.level: info", {"GYRE_CONSUMERS=" + item});
    EXPECT_TRUE(mentions(loaded, "neither a list of names nor a JSON array"));
    EXPECT_FALSE(mentions(loaded, "hunter2"));
  }
}

TEST_F(ConsumerOptions, ValuesThatCannotWorkAreRefused) {
  const std::string good = enabled_consumer("postgresql", kOutboxKeys + ", num_partitions: 2");
  const std::string key = "consumers[app].postgresql.";
  expect_rule(key + "num_partitions", replaced(good, ": 2", ": -1"), good);
  expect_rule(key + "outbox_table_name", replaced(good, ": outbox", ": 'a; DROP TABLE b'"),
              replaced(good, ": outbox", R"(: 'shop."Out ""box"""')"));
  expect_rule(key + "dsn", replaced(good, "host=db", "db.example.com"), good);
  expect_rule("consumers[app].redis_stream",
              enabled_consumer("redis_stream", kStreamKeys + ", address: ['a:1', 'b:1']"),
              enabled_consumer("redis_stream", kStreamKeys + ", address: 'a:1'"));
}

TEST_F(ConsumerOptions, WhatGyreLacksIsRefusedByName) {
  for (const auto& [type, name] : {std::pair{"nats_jetstream", "NATS JetStream"},
                                   {"google_pub_sub", "Google Cloud Pub/Sub"},
                                   {"aws_sqs", "AWS SQS"},
                                   {"azure_service_bus", "Azure Service Bus"}}) {
    const std::string yaml = enabled_consumer(type, "queues: [a], tls.enabled: true");
    EXPECT_TRUE(
        refused(load_yaml(yaml),
                std::string{"c.yaml:1: consumers[app].type: asks for a consumer of "} + name));
    EXPECT_EQ(said(load_yaml(replaced(yaml, "app, enabled: true", "app, enabled: false"))), "");
  }
  for (const char* key : {", sasl_mechanism: aws-msk-iam", ", assume_role_arn: a"}) {
    EXPECT_TRUE(mentions(load_yaml(enabled_consumer("kafka", kKafkaKeys + key)), "AWS's IAM"));
  }
}

TEST_F(ConsumerOptions, BothFormsOfTheEnvironmentGetTheDefaults) {
  for (const Strings& environment : {
           Strings{"CENTRIFUGO_CONSUMERS=app", "CENTRIFUGO_CONSUMERS_APP_ENABLED=true",
                   "CENTRIFUGO_CONSUMERS_APP_TYPE=kafka",
                   "CENTRIFUGO_CONSUMERS_APP_KAFKA_BROKERS=a:9092 b:9092",
                   "CENTRIFUGO_CONSUMERS_APP_KAFKA_TOPICS=t",
                   "CENTRIFUGO_CONSUMERS_APP_KAFKA_CONSUMER_GROUP=g",
                   "CENTRIFUGO_CONSUMERS_APP_AWS_SQS_REGION=unused"},
           Strings{R"(GYRE_CONSUMERS=[{"name":"app","enabled":true,"type":"kafka","kafka":)"
                   R"({"brokers":["a:9092","b:9092"],"topics":["t"],"consumer_group":"g"}}])"},
       }) {
    const Loaded loaded = load_variables(environment);
    EXPECT_EQ(said(loaded), "");
    ASSERT_EQ(loaded.config.consumers.size(), 1);
    EXPECT_EQ(loaded.config.consumers[0].kafka.brokers, (Strings{"a:9092", "b:9092"}));
    EXPECT_EQ(loaded.config.consumers[0].kafka.max_poll_records, 100);
  }
}

TEST_F(ConsumerOptions, SecretsFromTheEnvironmentAreNotPrinted) {
  const std::string yaml = "consumers: [{name: app, enabled: false, type: kafka}]";
  Strings environment;
  for (const char* name : {"POSTGRESQL_DSN", "POSTGRESQL_PARTITION_NOTIFICATION_DSN",
                           "KAFKA_SASL_PASSWORD", "KAFKA_TLS_KEY_PEM", "REDIS_STREAM_PASSWORD"}) {
    environment.push_back(std::string{"GYRE_CONSUMERS_APP_"} + name + "=password=sesame");
  }
  Config config = load_yaml(yaml, environment).config;
  EXPECT_EQ(withhold_secrets(config, load_yaml(yaml).config).size(), environment.size());
  EXPECT_EQ(to_env_file(config, [](const auto&) { return true; }).find("sesame"),
            std::string::npos);
}

TEST(PostgresDsnText, IsReadAsAUrlOrAsPairs) {
  using Parameters = std::map<std::string, std::string>;
  for (const auto& [text, expected] : std::initializer_list<std::pair<std::string, Parameters>>{
           {"postgres://", {}},
           {"postgresql://a%40b:p@s:s%2F@db:1/my%20shop?sslmode=disable&pool_min_conns=1",
            {{"user", "a@b"},
             {"password", "p@s:s/"},
             {"host", "db"},
             {"port", "1"},
             {"dbname", "my shop"},
             {"sslmode", "disable"}}},
           {"postgres://one,[::1]:2", {{"host", "one,::1"}, {"port", ",2"}}},
           {"postgres:///?host=/run/db&options=-c+a%3D1&password=a+b",
            {{"host", "/run/db"}, {"options", "-c a=1"}, {"password", "a+b"}}},
           {R"( host = db password='it\'s a\\b' user='' database=a\ b statement_cache_capacity=0)",
            {{"host", "db"}, {"password", R"(it's a\b)"}, {"dbname", "a b"}}},
       }) {
    const auto dsn = parse_postgres_dsn(text);
    ASSERT_TRUE(dsn) << text;
    EXPECT_EQ(dsn->parameters, expected) << text;
  }
  EXPECT_EQ(parse_postgres_dsn("pool_max_conns=7")->max_connections, 7);
}

TEST(PostgresDsnText, AMalformedOneIsRefusedWithoutBeingQuoted) {
  for (const char* text :
       {"postgres://u:12/sesame@db/shop", "postgres://u:sesame?a=b@db", "postgres://u:1?sesame@db",
        "postgres://u:sesame", "postgres://[::1", "mysql://u:sesame@db?a=b", "password=open sesame",
        "password=open sesame host=db", "password='sesame", "postgres://?password=sesame%00",
        "pool_max_conns=sesame"}) {
    const auto dsn = parse_postgres_dsn(text);
    ASSERT_FALSE(dsn) << text;
    EXPECT_EQ((dsn.error().problem + dsn.error().remedy).find("sesame"), std::string::npos);
  }
}

}  // namespace
}  // namespace gyre::config
