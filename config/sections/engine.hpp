#pragma once

#include <string>

#include "config/sections/nats.hpp"
#include "config/sections/redis.hpp"

namespace gyre::config {

struct Sqlite {
  std::string path;
};

/// Only a broker may be `nats`, and only `engine` may be `sqlite`.
enum class EngineType { memory, redis, nats, sqlite };

struct Engine {
  EngineType type = EngineType::memory;
  Redis redis;
  Sqlite sqlite;
};

/// If enabled, it replaces its half of the engine.
struct PresenceManager : Engine {
  bool enabled = false;
};

struct Broker : PresenceManager {
  Nats nats;
};

}  // namespace gyre::config
