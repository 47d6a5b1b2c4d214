#include "server/node/engines.hpp"

#include <algorithm>
#include <utility>

#include "config/map_storage.hpp"
#include "server/engine/map_series.hpp"
#include "server/engine/nats/nats_engine.hpp"
#include "server/engine/redis/redis_engine.hpp"
#include "server/engine/sqlite/sqlite_engine.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/memory_shares.hpp"
#include "server/runtime/process.hpp"

namespace gyre {
namespace {

using namespace std::chrono_literals;
using config::EngineType;

// Trimming the heap walks all of it, so it waits until this much history has expired.
constexpr std::size_t kWorthReleasingBytes = std::size_t{16} << 20;

}  // namespace

Engines::Engines(const config::Config& config, LoopGroup& loops, const std::string& node_id)
    : loops_{loops}, node_id_{node_id}, events_enabled_{config.events.enabled} {
  if (const config::Engine& section = config.effective_broker();
      section.type != EngineType::memory) {
    if (section.type == EngineType::nats) {
      remotes_.push_back(
          {"broker.nats", make_nats_engine(config.broker.nats, loops, node_id), true});
    } else if (section.type == EngineType::sqlite) {
      remotes_.push_back(
          {"engine.sqlite",
           make_sqlite_engine(section.sqlite, loops.clock(), memory_broker_, memory_maps_), true});
    }
    const EngineParts parts =
        section.type == EngineType::redis
            ? redis(section.redis, config.broker.enabled ? "broker.redis" : "engine.redis", true)
            : remotes_.back().engine->parts();
    parts_.broker = parts.broker;
    parts_.control = parts.control;
    parts_.records = parts.records;
    parts_.occupancy = parts.occupancy;
    if (parts.maps != nullptr) parts_.maps = parts.maps;
    if (parts.control != nullptr) add_routes(parts, "the broker");
  }

  if (const config::Engine& section = config.effective_presence_manager();
      section.type == EngineType::redis) {
    const EngineParts parts =
        redis(section.redis,
              config.presence_manager.enabled ? "presence_manager.redis" : "engine.redis", true);
    parts_.presence = parts.presence;
    if (parts_.occupancy == nullptr) parts_.occupancy = parts.occupancy;
    // NATS stores nothing, so its nodes keep their records where they keep presence.
    if (parts_.control != nullptr && parts_.records == nullptr) parts_.records = parts.records;
    if (parts_.control != nullptr) add_routes(parts, "the presence manager");
  }

  choose_map_store(config);
  reconfigure(config);

  if (const auto& limiter = config.client.rate_limit.redis_user_command; limiter.enabled) {
    parts_.buckets =
        limiter.redis.reuse_from_engine
            ? redis(config.engine.redis, "engine.redis", false).buckets
            : redis(limiter.redis, "client.rate_limit.redis_user_command.redis", false).buckets;
  }
}

// Until here, maps follow the broker if that can keep them.
void Engines::choose_map_store(const config::Config& config) {
  const config::MapStorage storage = config::map_storage_of(config);
  if (storage.type == EngineType::nats) {
    parts_.maps = nullptr;
  } else if (storage.type == EngineType::memory) {
    parts_.maps = &memory_maps_;
    // The SQLite engine starts the memory broker itself.
    if (parts_.control != nullptr) map_broker_ = &memory_broker_;
  } else if (storage.type == EngineType::redis) {
    const std::string key = storage.section + ".redis";
    if (storage.section == "map_broker") {
      // It may be the broker's Redis too, where each publisher needs an id of its own.
      remotes_.push_back(
          {key, make_redis_engine(*storage.redis, loops_, node_id_, node_id_ + "-maps"), true});
    }
    const EngineParts parts = redis(*storage.redis, key, true);
    parts_.maps = parts.maps;
    if (parts.broker != parts_.broker) map_broker_ = parts.broker;
    if (storage.section == "map_broker" && parts_.control != nullptr) {
      add_routes(parts, "the map broker");
    }
  }
}

// Each Redis section gets one engine, however many roles it has.
EngineParts Engines::redis(const config::Redis& settings, const std::string& key, bool essential) {
  const auto found = std::ranges::find(remotes_, key, &Remote::key);
  if (found != remotes_.end()) return found->engine->parts();
  remotes_.push_back({key, make_redis_engine(settings, loops_, node_id_), essential});
  return remotes_.back().engine->parts();
}

void Engines::add_routes(const EngineParts& parts, std::string_view role) {
  const auto add = [this](ControlChannel* channel, std::string name) {
    auto route = std::ranges::find(routes_, channel, &ControlRoute::channel);
    if (route == routes_.end()) route = routes_.insert(route, {channel});
    route->roles.push_back(std::move(name));
  };
  if (parts.shard_controls.empty()) return add(parts.control, std::string{role});
  for (std::size_t i = 0; i < parts.shard_controls.size(); ++i) {
    add(parts.shard_controls[i], "shard " + std::to_string(i + 1) + " of " + std::string{role});
  }
}

Async<EngineResult<Done>> Engines::open() {
  // The memory broker is in use, and has been started, only in these two cases.
  if (parts_.control == nullptr || map_broker_ == &memory_broker_) expire_memory();
  for (const Remote& remote : remotes_) {
    Future<EngineResult<Done>> future{loops_[0]};
    remote.engine->open(future.completion());
    const EngineResult<Done> opened = co_await future;
    if (!opened) co_return EngineError{remote.key + ": " + opened.error().message};

    const EngineParts parts = remote.engine->parts();
    if (!events_enabled_ || parts.occupancy == nullptr || parts.occupancy != parts_.occupancy)
      continue;
    if (const std::optional<std::string> risk = parts.records->eviction_risk()) {
      co_return EngineError{remote.key + ": events for the backend would be lost: " + *risk};
    }
  }
  co_return Done{};
}

void Engines::reconfigure(const config::Config& config) {
  memory_broker_.limit_history(
      memory_shares::kHistory.unless_set(config.channel.history_memory_limit));
  memory_maps_.limit_memory(memory_shares::kMaps.unless_set(config.channel.map_memory_limit));
  if (parts_.maps != nullptr && config::has_maps(config.channel)) parts_.maps->enable();
}

std::optional<std::string> Engines::unhealthy_reason() const {
  for (const Remote& remote : remotes_) {
    if (!remote.essential) continue;
    if (const auto cause = remote.engine->unhealthy_reason()) return remote.key + ": " + *cause;
  }
  return std::nullopt;
}

void Engines::sample_metrics() const {
  if (parts_.broker == &memory_broker_) metrics::engine_up.at("memory").set(1);
  metrics::history_bytes.at().set(memory_broker_.history_bytes());
  map_series::memory_bytes.at().set(memory_maps_.memory_bytes());
  for (const Remote& remote : remotes_) {
    metrics::engine_up.at(remote.key)
        .set(!remote.engine->unhealthy_reason() && !remote.engine->refuses_writes());
  }
}

Async<> Engines::drain() {
  std::vector<Future<Done>> futures;
  for (const Remote& remote : remotes_) {
    if (remote.essential) remote.engine->drain(futures.emplace_back(loops_[0]).completion());
  }
  for (Future<Done>& future : futures) co_await future;
  co_return Done{};
}

void Engines::expire_memory() {
  // Both get a step each time, so that expiring keys do not wait for a large history to be freed.
  const auto expire_some = [this] {
    const bool has_more_keys = memory_maps_.expire();
    return memory_broker_.expire() || has_more_keys;
  };
  while (expire_some()) {
    if (loops_[0].slice_is_over()) return loops_[0].enqueue(Work::maintenance, expiry_);
  }
  loops_[0].schedule(expiry_, 1s);
  report_evictions();
  unreleased_bytes_ += memory_broker_.take_expired_bytes() + memory_maps_.take_expired_bytes();
  if (unreleased_bytes_ < kWorthReleasingBytes) return;
  unreleased_bytes_ = 0;
  release_free_memory();
}

void Engines::report_evictions() {
  if (loops_[0].now() < next_eviction_report_) return;
  const std::size_t count = memory_broker_.take_eviction_count();
  if (count == 0) return;
  next_eviction_report_ = loops_[0].now() + 1min;
  log::warn("history is being dropped early: it has reached channel.history_memory_limit",
            {{"dropped", count}});
}

}  // namespace gyre
