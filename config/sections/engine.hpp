#pragma once

#include <string>

#include "config/schema/types.hpp"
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

/// If enabled, it keeps presence in place of `engine`.
struct PresenceManager : Engine {
  bool enabled = false;
};

/// If enabled, it carries publications and keeps history in place of `engine`.
struct Broker : PresenceManager {
  Nats nats;
};

/// If it has a type, it keeps maps in place of the broker.
struct MapBroker {
  enum class Type { unset, memory, redis };

  Type type = Type::unset;
  Redis redis;
};

void add_rows(const Rows& rows, Engine& in);
void add_rows(const Rows& rows, Broker& in);
void add_rows(const Rows& rows, PresenceManager& in);
void add_rows(const Rows& rows, MapBroker& in);

/// Also gives `cleanup_interval` and `cleanup_batch_size` their defaults if they are zero.
void validate(MapBroker& map_broker, const SectionReport& report);

/// `report` is for the top level. Their Redis and NATS sections are validated only if in use.
void validate(const Engine& engine, const Broker& broker, const PresenceManager& presence_manager,
              const SectionReport& report);

}  // namespace gyre::config
