#include "tests/server/engine/redis/servers.hpp"

#include <hiredis/hiredis.h>
#include <sys/time.h>

#include <cstdlib>
#include <map>
#include <span>
#include <stdexcept>

namespace gyre::testing {
namespace {

using Kind = config::RedisShard::Kind;

constexpr int kMasters = 3;
constexpr int kSlots = 16384;
constexpr timeval kTimeout{.tv_sec = 60};

// These are long so that a stall on a loaded machine is not mistaken for a dead server.
constexpr const char* kDownAfterMs = "600000";
// Shorter in a Cluster, because Valkey waits a fraction of it before it reconnects two nodes.
constexpr const char* kNodeTimeoutMs = "30000";

std::string text_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  return reply.str == nullptr ? "" : std::string(reply.str, reply.len);
}

}  // namespace

RedisServer::RedisServer(Role role, std::string settings) : connection_{nullptr, redisFree} {
  settings += "\nbind 127.0.0.1\nport " + port();
  if (role != Role::sentinel) settings += "\nsave \"\"";
  if (role == Role::cluster_node) {
    settings += "\ncluster-enabled yes\ncluster-port " + bus_port() + "\ncluster-node-timeout " +
                kNodeTimeoutMs;
  }
  process_.write("redis.conf", settings + '\n');

  std::vector<std::string> arguments{"redis.conf"};
  if (role == Role::sentinel) arguments.emplace_back("--sentinel");
  const char* program = std::getenv("GYRE_REDIS_SERVER");
  process_.start(program != nullptr ? program : "redis-server", std::move(arguments));

  connection_.reset(redisConnect("127.0.0.1", process_.port().number()));
  if (connection_->err != 0) throw std::runtime_error{connection_->errstr};
  redisSetTimeout(connection_.get(), kTimeout);
}

std::vector<std::string> RedisServer::call(const std::vector<std::string>& command) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const std::string& argument : command) {
    starts.push_back(argument.data());
    sizes.push_back(argument.size());
  }
  const std::unique_ptr<redisReply, void (*)(void*)> reply{
      static_cast<redisReply*>(redisCommandArgv(connection_.get(), static_cast<int>(command.size()),
                                                starts.data(), sizes.data())),
      freeReplyObject};
  if (!reply) throw std::runtime_error{connection_->errstr};
  if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error{text_of(*reply)};
  if (reply->type != REDIS_REPLY_ARRAY) return {text_of(*reply)};

  std::vector<std::string> items;
  for (const redisReply* item : std::span{reply->element, reply->elements}) {
    items.push_back(text_of(*item));
  }
  return items;
}

RedisServers& RedisServers::of(Topology topology) {
  static std::map<Topology, RedisServers> started;
  return started.try_emplace(topology, topology).first->second;
}

RedisServers::RedisServers(Topology topology) {
  if (topology == Topology::sentinel) {
    start_sentinel();
  } else if (topology == Topology::cluster) {
    start_cluster();
  } else {
    start_shards(topology == Topology::sharded ? kMasters : 1);
  }
  for (config::RedisShard& shard : shards_) {
    shard.connect_timeout = shard.io_timeout = std::chrono::seconds{kTimeout.tv_sec};
  }
}

void RedisServers::start_shards(int count) {
  for (int i = 0; i < count; ++i)
    shards_.push_back({.seeds = {masters_.emplace_back().endpoint()}});
}

void RedisServers::start_sentinel() {
  sentinel_ = std::make_unique<RedisServer>(
      RedisServer::Role::sentinel, "sentinel monitor main 127.0.0.1 " +
                                       masters_.emplace_back().port() +
                                       " 1\nsentinel down-after-milliseconds main " + kDownAfterMs);
  shards_ = {{.kind = Kind::sentinel, .seeds = {sentinel_->endpoint()}, .master_name = "main"}};
}

void RedisServers::start_cluster() {
  for (int i = 0; i < kMasters; ++i) {
    RedisServer& master = masters_.emplace_back(RedisServer::Role::cluster_node);
    master.call({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(i + 1)});
    master.call({"CLUSTER", "ADDSLOTSRANGE", std::to_string(i * kSlots / kMasters),
                 std::to_string((i + 1) * kSlots / kMasters - 1)});
  }
  // Each is introduced to all the others, since gossip is slow.
  for (RedisServer& master : masters_) {
    for (const RedisServer& other : masters_) {
      if (&other == &master) continue;
      master.call({"CLUSTER", "MEET", "127.0.0.1", other.port(), other.bus_port()});
    }
  }
  for (RedisServer& master : masters_) {
    wait_until("the Cluster to form",
               [&] { return master.call({"CLUSTER", "INFO"})[0].starts_with("cluster_state:ok"); });
    // Gossip alone can make the state ok, but publications need a link between every two masters.
    wait_until("the Cluster's links", [&] {
      const std::string nodes = master.call({"CLUSTER", "NODES"})[0];
      return nodes.find("disconnected") == std::string::npos &&
             nodes.find("handshake") == std::string::npos;
    });
  }
  // One seed: the engine has to find the rest.
  shards_ = {{.kind = Kind::cluster, .seeds = {masters_.front().endpoint()}}};
}

}  // namespace gyre::testing
