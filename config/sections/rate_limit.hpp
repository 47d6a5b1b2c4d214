#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/redis.hpp"

namespace gyre::config {

/// `rate` operations in each `interval`, which may all come at once.
struct Bucket {
  std::int64_t rate = 0;
  Duration interval{};
};

struct Limit {
  bool enabled = false;
  std::vector<Bucket> buckets;  ///< An operation needs a token from each.
};

struct OperationLimit : Limit {
  struct Override : Limit {
    std::string name;  ///< `namespace_name`, or for `rpc`, `method`.
  };

  std::vector<Override> overrides;  ///< `namespace_overrides`, or for `rpc`, `method_overrides`.
};

struct CommandLimits {
  bool enabled = false;
  Limit total;
  Limit fallback;          ///< `default`.
  OperationLimit connect;  ///< Not in `client_command`.
  OperationLimit subscribe;
  OperationLimit unsubscribe;
  OperationLimit publish;
  OperationLimit history;
  OperationLimit presence;
  OperationLimit presence_stats;
  OperationLimit refresh;
  OperationLimit sub_refresh;
  OperationLimit rpc;
};

struct ErrorLimits {
  bool enabled = false;
  Limit total;
};

struct SharedCommandLimits : CommandLimits {
  struct Store : Redis {
    bool reuse_from_engine = false;
  };

  Store redis;
};

struct RateLimit {
  CommandLimits client_command;
  CommandLimits user_command;
  SharedCommandLimits redis_user_command;  ///< Has no `total`.
  ErrorLimits client_error;
};

}  // namespace gyre::config
