#include "config/sections/engine.hpp"

#include <tuple>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {
namespace {

void check_sqlite(const Engine& engine, const Broker& broker, const SectionReport& report) {
  const std::string key = "engine.sqlite.path";
  const std::string& path = engine.sqlite.path;
  if (engine.type != EngineType::sqlite) {
    // If no source sets the type, require_engine_type() refuses the path.
    if (!path.empty() && report.is_set("engine.type")) {
      report.warn(key, "is not used", "set engine.type to sqlite, or remove it");
    }
    return;
  }
  if (path.empty() || path.ends_with('/') || path == ":memory:" ||
      path.find('\0') != std::string::npos) {
    report.error(key, "names no file", "write it like /var/lib/gyre/history.db");
  }
  if (broker.enabled) {
    report.error("broker.enabled", "takes history from the SQLite engine, which would keep nothing",
                 "turn it off, or choose another engine.type");
  }
}

bool names_a_server(const Redis& redis, const SectionReport& report) {
  return (report.is_set("redis.address") && !redis.address.empty()) ||
         !redis.sentinel_address.empty() || !redis.cluster_address.empty();
}

/// Returns the type of engine whose server or file the section names, or an empty string.
std::string implied_type(const Engine& engine, const SectionReport& report) {
  if (names_a_server(engine.redis, report)) return "redis";
  if (report.is_set("nats.url")) return "nats";
  return engine.sqlite.path.empty() ? "" : "sqlite";
}

void require_engine_type(const Engine& engine, const SectionReport& report) {
  const std::string type = implied_type(engine, report);
  if (type.empty()) return;
  report.require_switch("type", "the node would run in memory and ignore " + report.key(type), type,
                        "memory");
}

/// For `broker` and `presence_manager`, which have two switches.
void require_type_and_enabled(const PresenceManager& section, const SectionReport& report) {
  if (section.enabled) require_engine_type(section, report);
  report.require_enabled(section.type != EngineType::memory ||
                         !implied_type(section, report).empty());
}

}  // namespace

void add_rows(const Rows& rows, Engine& in) {
  using enum EngineType;
  rows.add("type", choice(&in.type, {{"memory", memory}, {"redis", redis}, {"sqlite", sqlite}}),
           "The engine carries publications, and keeps history and presence. `redis` serves a "
           "cluster. `memory` serves one node, as does `sqlite`, which keeps history on disk.");
  OPTION(sqlite.path,
         "The SQLite engine keeps [history in this file](sqlite.md). Its directory must exist.");
  add_rows_with_presence(rows.under("redis"), in.redis);
}

void add_rows(const Rows& rows, Broker& in) {
  using enum EngineType;
  OPTION(enabled, "Uses `broker` in place of `engine` for publications and history.");
  rows.add("type", choice(&in.type, {{"memory", memory}, {"redis", redis}, {"nats", nats}}),
           "The broker carries publications and keeps history. NATS keeps none.");
  add_rows(rows.under("redis"), in.redis);
  add_rows(rows.under("nats"), in.nats);
}

void add_rows(const Rows& rows, PresenceManager& in) {
  using enum EngineType;
  OPTION(enabled, "Uses `presence_manager` in place of `engine` for presence.");
  rows.add("type", choice(&in.type, {{"memory", memory}, {"redis", redis}}),
           "Presence is kept in this store.");
  add_rows_with_presence(rows.under("redis"), in.redis);
}

void add_rows(const Rows& rows, MapBroker& in) {
  using enum MapBroker::Type;
  rows.add("type", choice(&in.type, {{"", unset}, {"memory", memory}, {"redis", redis}}),
           "[Maps](maps.md) are kept in this store. By default they follow the broker or, with "
           "NATS, the Redis that keeps presence.");
  add_rows_with_maps(rows.under("redis"), in.redis);
}

void validate(MapBroker& map_broker, const SectionReport& report) {
  Redis& redis = map_broker.redis;
  if (redis.cleanup_interval == Duration{}) redis.cleanup_interval = Redis{}.cleanup_interval;
  if (redis.cleanup_batch_size == 0) redis.cleanup_batch_size = Redis{}.cleanup_batch_size;
  if (map_broker.type == MapBroker::Type::redis) return;

  // A file from `defaultconfig` sets every option but the type, so only other values count.
  const Redis defaults;
  if (redis.address == defaults.address && redis.sentinel_address.empty() &&
      redis.cluster_address.empty()) {
    const auto options = [](const Redis& in) {
      return std::tie(in.cleanup_interval, in.cleanup_batch_size, in.idempotent_result_ttl,
                      in.skip_pub_sub);
    };
    if (report.is_set("type") || options(redis) == options(defaults)) return;
    report.warn("redis", "is not used", "set " + report.key("type") + " to redis, or remove it");
  } else if (names_a_server(redis, report)) {
    report.require_switch("type", "maps would not be kept in " + report.key("redis"), "redis",
                          "memory");
  }
}

void validate(const Engine& engine, const Broker& broker, const PresenceManager& presence_manager,
              const SectionReport& report) {
  check_sqlite(engine, broker, report);
  require_engine_type(engine, report.under("engine"));
  require_type_and_enabled(broker, report.under("broker"));
  require_type_and_enabled(presence_manager, report.under("presence_manager"));
}

}  // namespace gyre::config
