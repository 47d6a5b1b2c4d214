#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/redis.hpp"

namespace gyre::config {

/// A token bucket. It allows `rate` operations in each `interval`, which may all come at once.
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
    std::string name;  ///< Its key is `namespace_name`, or `method` under `rpc`.
  };

  /// Its key is `namespace_overrides`, or `method_overrides` under `rpc`.
  std::vector<Override> overrides;
};

struct CommandLimits {
  bool enabled = false;
  Limit total;
  Limit fallback;          ///< Its key is `default`.
  OperationLimit connect;  ///< `client_command` has no such key.
  OperationLimit subscribe;
  OperationLimit unsubscribe;
  OperationLimit publish;
  OperationLimit history;
  OperationLimit presence;
  OperationLimit presence_stats;
  OperationLimit refresh;
  OperationLimit sub_refresh;
  OperationLimit map_publish;
  OperationLimit map_remove;
  OperationLimit track;
  OperationLimit untrack;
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
  SharedCommandLimits redis_user_command;  ///< It has no key `total`.
  ErrorLimits client_error;
};

struct Channel;

void add_rows(const Rows& section, RateLimit& in);
/// An override must name one of the namespaces in `channel`.
void validate(const RateLimit& limits, const Channel& channel, const SectionReport& report);

}  // namespace gyre::config
