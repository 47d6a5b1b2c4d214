#include "config/loader/in_use.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class MapBrokerSection : public ConfigTest {
 protected:
  static Loaded with_a_map(const std::string& settings) {
    return load_yaml(
        "{channel.without_namespace: {subscription_type: map, map.mode: persistent}, " + settings +
        '}');
  }

  static std::pair<EngineType, std::string> storage_with(const std::string& settings) {
    const Loaded loaded = with_a_map(settings);
    EXPECT_EQ(said(loaded), "") << settings;
    MapStorage storage = map_storage_of(loaded.config);
    EXPECT_EQ(storage.redis->shards.size(), storage.type == EngineType::redis ? 1 : 0) << settings;
    return {storage.type, std::move(storage.section)};
  }

  const std::string on_nats = "broker: {enabled: true, type: nats}, ";
};

TEST_F(MapBrokerSection, MapsFollowTheBrokerOrWithNatsTheRedisOfPresence) {
  using enum EngineType;
  using Storage = std::pair<EngineType, std::string>;
  EXPECT_EQ(storage_with(""), Storage(memory, "engine"));
  EXPECT_EQ(storage_with("engine: {type: sqlite, sqlite.path: a.db}"), Storage(sqlite, "engine"));
  EXPECT_EQ(storage_with("engine.type: redis"), Storage(redis, "engine"));
  EXPECT_EQ(storage_with("broker: {enabled: true, type: redis}"), Storage(redis, "broker"));
  EXPECT_EQ(storage_with(on_nats + "engine.type: redis"), Storage(redis, "engine"));
  EXPECT_EQ(storage_with(on_nats + "presence_manager: {enabled: true, type: redis}"),
            Storage(redis, "presence_manager"));
  EXPECT_EQ(storage_with(on_nats + "map_broker.type: redis"), Storage(redis, "map_broker"));
  EXPECT_EQ(storage_with("map_broker.type: memory"), Storage(memory, "map_broker"));
}

TEST_F(MapBrokerSection, MapsThatWouldBeSeparateOnEachNodeAreRefusedUnlessAskedFor) {
  EXPECT_TRUE(mentions(with_a_map(on_nats), "map_broker.type: must be set"));
  EXPECT_TRUE(with_a_map(on_nats).report.has_errors());
  for (const std::string& cluster : {on_nats, std::string{"engine.type: redis, "}}) {
    EXPECT_TRUE(says(with_a_map(cluster + "map_broker.type: memory"), Severity::warning,
                     "c.yaml:1: map_broker.type: keeps maps in memory, so each node"));
    EXPECT_EQ(said(load_yaml('{' + cluster + "map_broker.type: memory}")), "");
  }
}

TEST_F(MapBrokerSection, PostgresIsRefusedByNameAndARedisNeedsItsType) {
  EXPECT_TRUE(refused(with_a_map("map_broker: {type: postgres, postgres.dsn: x}"),
                      "c.yaml:1: map_broker.type: asks for a Postgres map broker"));
  EXPECT_TRUE(with_a_map("map_broker.redis.address: 'a:1'").report.has_errors());
  EXPECT_TRUE(mentions(with_a_map("engine.type: redis, map_broker.redis.cleanup_interval: 5s"),
                       "map_broker.redis: is not used"));
}

TEST_F(MapBrokerSection, ZeroMeansTheDefault) {
  const Redis redis =
      with_a_map("map_broker: {type: redis, redis: {cleanup_interval: 0, cleanup_batch_size: 0}}")
          .config.map_broker.redis;
  EXPECT_EQ(redis.cleanup_interval, std::chrono::seconds{1});
  EXPECT_EQ(redis.cleanup_batch_size, 100);
}

}  // namespace
}  // namespace gyre::config
