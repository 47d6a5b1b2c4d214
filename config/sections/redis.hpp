#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

/// One Redis master, or one Cluster, as the address forms and the keys beside them resolve.
struct RedisShard {
  enum class Kind { single, sentinel, cluster };

  /// With port 0, `host` is the path of a Unix socket.
  struct Endpoint {
    std::string host;
    std::uint16_t port = 0;

    auto operator<=>(const Endpoint&) const = default;
  };

  struct Access {
    std::string user;
    std::string password;
    std::string client_name;
    Tls tls;
  };

  Kind kind = Kind::single;
  std::vector<Endpoint> seeds;  ///< The server, the sentinels, or some of the Cluster's nodes.
  std::string master_name;      ///< As the sentinels know it.
  Access data;
  Access sentinel;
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

  /// Not an option: what the keys above come to, once loaded and if this object is in use.
  std::vector<RedisShard> shards;
};

}  // namespace gyre::config
