#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using Kind = RedisShard::Kind;
using Seeds = std::vector<RedisShard::Endpoint>;

class RedisAddress : public ConfigTest {
 protected:
  static Loaded load_redis(const std::string& settings) {
    return load_yaml("engine: {type: redis, redis: {" + settings + "}}");
  }

  static std::vector<RedisShard> shards_of(const std::string& settings) {
    const Loaded loaded = load_redis(settings);
    EXPECT_EQ(said(loaded), "") << settings;
    return loaded.config.engine.redis.shards;
  }

  static RedisShard shard_of(const std::string& address, const std::string& settings = "") {
    return shards_of("address: '" + address + "', " + settings).at(0);
  }
};

TEST_F(RedisAddress, TheDefaultIsTheLocalServer) {
  for (const char* settings : {"", "address: []", "address: ''"}) {
    const auto shards = shards_of(settings);
    ASSERT_EQ(shards.size(), 1U);
    EXPECT_EQ(shards[0].seeds, (Seeds{{"127.0.0.1", 6379}}));
  }
}

TEST_F(RedisAddress, EveryFormNamesItsServers) {
  for (const auto& [address, kind, seeds] : std::vector<std::tuple<std::string, Kind, Seeds>>{
           {"Cache_1.internal:7000", Kind::single, {{"cache_1.internal", 7000}}},
           {":7000", Kind::single, {{"127.0.0.1", 7000}}},
           {"[::1]:7000", Kind::single, {{"::1", 7000}}},
           {"tcp://10.0.0.1:7000", Kind::single, {{"10.0.0.1", 7000}}},
           {"redis://10.0.0.1.example:7000/", Kind::single, {{"10.0.0.1.example", 7000}}},
           {"REDIS://a", Kind::single, {{"a", 6379}}},
           {"redis://[fd00::2]", Kind::single, {{"fd00::2", 6379}}},
           {"unix:///run/my%20redis.sock", Kind::single, {{"/run/my redis.sock", 0}}},
           {"redis+cluster://a:1", Kind::cluster, {{"a", 1}}},
           {"redis://a:1?addr=b:2&addr=[::1]:3", Kind::cluster, {{"a", 1}, {"b", 2}, {"::1", 3}}},
           {"redis+sentinel://a?sentinel_master_name=m", Kind::sentinel, {{"a", 26379}}},
           {"tcp://a:1?addr=b:2&sentinel_master_name=m", Kind::sentinel, {{"a", 1}, {"b", 2}}}}) {
    const RedisShard shard = shard_of(address);
    EXPECT_EQ(shard.kind, kind) << address;
    EXPECT_EQ(shard.seeds, seeds) << address;
  }
}

TEST_F(RedisAddress, AUrlOverridesOnlyWhatItStates) {
  const std::string keys =
      "user: ann, password: one, client_name: n, db: 3, connect_timeout: 2s, io_timeout: 3s";
  const RedisShard plain = shard_of("redis://a:1", keys);
  EXPECT_EQ(plain.data.user + plain.data.password + plain.data.client_name, "annonen");
  EXPECT_EQ(plain.db, 3);
  EXPECT_EQ(plain.connect_timeout, 2s);
  EXPECT_EQ(plain.io_timeout, 3s);

  const RedisShard full = shard_of("redis://bob:two@a:1/0?connect_timeout=5s&io_timeout=6s", keys);
  EXPECT_EQ(full.data.user + full.data.password + full.data.client_name, "bobtwon");
  EXPECT_EQ(full.db, 0);
  EXPECT_EQ(full.connect_timeout, 5s);
  EXPECT_EQ(full.io_timeout, 6s);

  EXPECT_EQ(shard_of("redis://:two@a:1", keys).data.user, "ann");
  EXPECT_EQ(shard_of("redis://bob@a:1", keys).data.password, "one");
}

TEST_F(RedisAddress, CredentialsAreDecoded) {
  const RedisShard shard = shard_of(
      "redis://a%20b:p%2F%25+:@@x@a:1?sentinel_master_name=m&sentinel_user=s&"
      "sentinel_password=q%26%2B+@");
  EXPECT_EQ(shard.data.user, "a b");
  EXPECT_EQ(shard.data.password, "p/%+:@@x");
  EXPECT_EQ(shard.master_name, "m");
  EXPECT_EQ(shard.sentinel.user, "s");
  EXPECT_EQ(shard.sentinel.password, "q&+ @");
  EXPECT_EQ(shard_of("unix://:p%40@/r.sock").data.password, "p@");
}

TEST_F(RedisAddress, TheSchemeAndTheQuerySwitchTlsForServersAndSentinelsApart) {
  const std::string master = "://a:1?sentinel_master_name=m";
  for (const auto& [address, data, sentinel] : std::vector<std::tuple<std::string, bool, bool>>{
           {"redis+sentinel" + master, false, false},
           {"rediss" + master, true, false},
           {"rediss+sentinel" + master, true, true},
           {"rediss+sentinel" + master + "&tls_enabled=false", false, true},
           {"redis" + master + "&sentinel_tls_enabled=true", false, true},
           {"redis+cluster://a:1?tls_enabled=true", true, false}}) {
    const RedisShard shard = shard_of(address);
    EXPECT_EQ(shard.data.tls.enabled, data) << address;
    EXPECT_EQ(shard.sentinel.tls.enabled, sentinel) << address;
  }
}

TEST_F(RedisAddress, ShardsHoldThePemsThemselves) {
  const std::string pem = "-----BEGIN CERTIFICATE-----\n";
  const std::string tls = "{enabled: true, server_ca_pem: " + write("ca.pem", pem) + '}';
  const RedisShard shard = shard_of("rediss+sentinel://a:1?sentinel_master_name=m",
                                    "tls: " + tls + ", sentinel_tls: " + tls);
  EXPECT_EQ(shard.data.tls.server_ca_pem, pem);
  EXPECT_EQ(shard.sentinel.tls.server_ca_pem, pem);
  EXPECT_EQ(shard_of("a:1", "tls: " + tls).data.tls.server_ca_pem, pem);
}

TEST_F(RedisAddress, ListsOfSeedsMakeAShardEach) {
  const auto clusters = shards_of("cluster_address: ['a:1, b:2', 'c:3'], password: p");
  ASSERT_EQ(clusters.size(), 2U);
  EXPECT_EQ(clusters[0].kind, Kind::cluster);
  EXPECT_EQ(clusters[0].seeds, (Seeds{{"a", 1}, {"b", 2}}));
  EXPECT_EQ(clusters[1].data.password, "p");

  const auto watched = shards_of(
      "sentinel_address: ['a:1,b:2', 'c:3'], sentinel_master_name: m, sentinel_user: u, "
      "sentinel_password: s, sentinel_client_name: n, sentinel_tls.enabled: true, password: p");
  ASSERT_EQ(watched.size(), 2U);
  const RedisShard& last = watched[1];
  EXPECT_EQ(last.kind, Kind::sentinel);
  EXPECT_EQ(last.master_name + last.sentinel.user + last.sentinel.password +
                last.sentinel.client_name + last.data.password,
            "musnp");
  EXPECT_TRUE(last.sentinel.tls.enabled);
  EXPECT_FALSE(last.data.tls.enabled);
}

TEST_F(RedisAddress, AKeyThatIsNotReadGetsAWarning) {
  for (const auto& [settings, key, host] :
       {std::tuple{"address: 'a:1', cluster_address: 'c:1'", "address", "c"},
        {"sentinel_address: 's:1', cluster_address: 'c:1'", "sentinel_address", "c"},
        {"address: 'a:1', sentinel_address: 's:1', sentinel_master_name: m", "address", "s"},
        {"address: 'a:1', sentinel_password: x", "sentinel_password", "a"},
        {"address: 'rediss://a:1', tls: {enabled: false, server_name: b}", "tls.enabled", "a"}}) {
    const Loaded loaded = load_redis(settings);
    EXPECT_TRUE(says(loaded, Severity::warning, std::string{"c.yaml:1: engine.redis."} + key));
    EXPECT_EQ(loaded.config.engine.redis.shards.at(0).seeds.at(0).host, host);
  }
  EXPECT_TRUE(says(load_redis("address: 'redis://a:1?force_resp2=true'"), Severity::note,
                   "c.yaml:1: engine.redis.address: its force_resp2 has no effect"));
}

TEST_F(RedisAddress, AFaultIsNamedWithoutQuotingTheAddress) {
  for (const auto& [address, problem] : std::vector<std::pair<std::string, std::string>>{
           {"hunter2", "has no port"},
           {"a:0", "has no port"},
           {"a:65536", "has no port"},
           {"redis://:hunter2@a:65536", "has no port"},
           {"redis://:hunter2@", "has no host"},
           {":hunter2@a:1", "is not one host and port"},
           {"a:1,b:2", "is not one host and port"},
           {"::1:6379", "is not one host and port"},
           {"[hunter2]:1", "has no IPv6 address"},
           {"redis://a%00b:1", "is not one host and port"},
           {"redis://ann:hunter2", "has no port"},
           {"redis://ann:12/hunter2@a:1", "has a path"},
           {"redis://ann:12#hunter2@a:1", "is not a valid URL"},
           {"redis://:hunter2%@a:1", "is not a valid URL"},
           {"redis://a:1,b:2", "is not one host and port"},
           {"redis://ann:12?hunter2@a:1", "seems to have a ? in its password"},
           {"redis://ann:12?a=hunter2@a:1", "seems to have a ? in its password"},
           {"redis://:hunter2@a:1?ssl=true", "asks for TLS with an unknown query key"},
           {"hunter2://a:1", "has an unknown scheme"},
           {"redis://a:1/hunter2", "has a path that is no database's number"},
           {"redis://a:1/-1", "has a path that is no database's number"},
           {"redis://:hunter2@a:1?io_timeout=0", "its io_timeout is not a duration above 0"},
           {"redis://a:1?connect_timeout=-1s", "its connect_timeout is not a duration above 0"},
           {"redis://a:1?tls_enabled=hunter2", "its tls_enabled is not a boolean"},
           {"redis+sentinel://:hunter2@a:1", "does not name the master"},
           {"redis+cluster://:hunter2@a:1/2", "is a Cluster, which has only database 0"},
           {"unix://run/r.sock", "has no absolute path"},
           {"unix:///" + std::string(107, 'x'), "has a path too long"},
           {"unix:///r.sock?addr=a:1", "is a socket"}}) {
    for (const auto& [loaded, where] :
         {std::pair{load_redis("address: '" + address + "'"), "c.yaml:1"},
          {load_variables({"GYRE_ENGINE_TYPE=redis", "GYRE_ENGINE_REDIS_ADDRESS=" + address}),
           "GYRE_ENGINE_REDIS_ADDRESS"}}) {
      EXPECT_TRUE(refused(loaded, where + (": engine.redis.address: " + problem))) << address;
      EXPECT_FALSE(mentions(loaded, "hunter2"));
    }
  }
}

TEST_F(RedisAddress, TheKeysBesideAListMustSuitIt) {
  EXPECT_TRUE(refused(load_redis("sentinel_address: 'a:1'"),
                      "c.yaml:1: engine.redis.sentinel_master_name: is needed"));
  EXPECT_TRUE(refused(load_redis("cluster_address: 'a:1', db: 1"),
                      "c.yaml:1: engine.redis.cluster_address: is a Cluster"));
  EXPECT_TRUE(refused(load_redis("cluster_address: ['a:1', ',']"),
                      "c.yaml:1: engine.redis.cluster_address: item 2: has no host"));
  EXPECT_EQ(load_redis("address: [a, 'b:1', c]").report.problems().size(), 2U);
}

TEST_F(RedisAddress, AShardIsListedOnce) {
  EXPECT_TRUE(refused(load_redis("address: ['a:6379', 'b:1', 'redis://A/0']"),
                      "c.yaml:1: engine.redis.address: item 3: is the same shard"));
  EXPECT_TRUE(refused(load_redis("cluster_address: ['a:1,b:1', 'c:1,b:1']"),
                      "c.yaml:1: engine.redis.cluster_address: item 2: is the same shard"));
  EXPECT_EQ(shards_of("address: ['redis://a/0', 'redis://a/1', "
                      "'redis://s?sentinel_master_name=x', 'redis://s?sentinel_master_name=y']")
                .size(),
            4U);
}

}  // namespace
}  // namespace gyre::config
