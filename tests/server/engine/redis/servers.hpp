#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "config/sections/redis.hpp"
#include "tests/server/engine/server_process.hpp"

struct redisContext;

namespace gyre::testing {

/// One Redis or sentinel, and a blocking connection to it. GYRE_REDIS_SERVER names another program
/// for it, such as Valkey's.
class RedisServer {
 public:
  enum class Role { plain, sentinel, cluster_node };

  /// `settings` are lines of its configuration.
  explicit RedisServer(Role role = Role::plain, std::string settings = "");

  config::RedisShard::Endpoint endpoint() const { return {"127.0.0.1", process_.port().number()}; }
  std::string port() const { return process_.port().text(); }
  std::string bus_port() const { return bus_port_.text(); }

  /// Returns the items of an array reply, or any other reply as one item. Throws on an error reply.
  std::vector<std::string> call(const std::vector<std::string>& command);

 private:
  ReservedPort bus_port_;
  ServerProcess process_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> connection_;
};

enum class Topology { single, sharded, sentinel, cluster };

/// The servers of one topology. They start when first asked for, and last until the program ends.
class RedisServers {
 public:
  static RedisServers& of(Topology topology);

  explicit RedisServers(Topology topology);

  const std::vector<config::RedisShard>& shards() const { return shards_; }
  std::deque<RedisServer>& masters() { return masters_; }

 private:
  void start_shards(int count);
  void start_sentinel();
  void start_cluster();

  std::deque<RedisServer> masters_;
  std::unique_ptr<RedisServer> sentinel_;
  std::vector<config::RedisShard> shards_;
};

}  // namespace gyre::testing
