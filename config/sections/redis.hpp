#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

/// One Redis master or one Cluster. It is derived from one address and the keys beside it.
struct RedisShard {
  enum class Kind { single, sentinel, cluster };

  /// With port 0, `host` is the path of a Unix socket.
  struct Endpoint {
    std::string host;
    std::uint16_t port = 0;

    auto operator<=>(const Endpoint&) const = default;
  };

  struct ConnectOptions {
    std::string user;
    std::string password;
    std::string client_name;
    Tls tls;
  };

  Kind kind = Kind::single;
  std::vector<Endpoint> seeds;  ///< The server, the sentinels, or some of the Cluster's nodes.
  std::string master_name;      ///< The name under which the sentinels watch the master.
  ConnectOptions data;          ///< For the servers that hold the data.
  ConnectOptions sentinel;
  std::int64_t db = 0;
  Duration connect_timeout = std::chrono::seconds{1};
  Duration io_timeout = std::chrono::seconds{4};
};

struct Redis {
  std::vector<std::string> address{"redis://127.0.0.1:6379"};
  std::vector<std::string> cluster_address;
  std::vector<std::string> sentinel_address;
  std::string sentinel_master_name;
  std::string sentinel_user;
  std::string sentinel_password;
  std::string sentinel_client_name;
  Tls sentinel_tls;
  std::string prefix = "centrifugo";  ///< Has no braces, which would be a Cluster hash tag.
  std::int64_t db = 0;
  std::string user;
  std::string password;
  std::string client_name;
  Duration connect_timeout = RedisShard{}.connect_timeout;
  Duration io_timeout = RedisShard{}.io_timeout;
  Tls tls;
  Duration presence_ttl = std::chrono::seconds{60};

  // Only `map_broker.redis` has options for these.
  Duration cleanup_interval = std::chrono::seconds{1};  ///< If negative, this node expires no keys.
  std::int64_t cleanup_batch_size = 100;
  Duration idempotent_result_ttl{};  ///< If above zero, it replaces that of each namespace.
  bool skip_pub_sub = false;

  /// Not an option. Loading derives it from the members above, if this section is in use.
  std::vector<RedisShard> shards;
};

void add_rows(const Rows& rows, Redis& in);
/// For a Redis in which Gyre names no keys of its own.
void add_rows_without_prefix(const Rows& rows, Redis& in);
/// The same rows and `presence_ttl`, for a Redis that may keep presence.
void add_rows_with_presence(const Rows& rows, Redis& in);
/// The same rows and those for maps.
void add_rows_with_maps(const Rows& rows, Redis& in);
void validate(const Redis& redis, const SectionReport& report);

/// Fills `redis.shards` from its addresses and the keys beside them, or reports why it cannot. Any
/// part of a faulty address may be a password, so the messages quote none of it.
void resolve_shards(Redis& redis, const SectionReport& report);

}  // namespace gyre::config
