#include "config/map_storage.hpp"

#include <algorithm>

namespace gyre::config {

bool has_maps(const Channel& channel) {
  return channel.without_namespace.is_map() ||
         std::ranges::any_of(channel.namespaces, &ChannelOptions::is_map);
}

MapStorage map_storage_of(const Config& config) {
  if (const MapBroker& own = config.map_broker; own.type != MapBroker::Type::unset) {
    const bool is_redis = own.type == MapBroker::Type::redis;
    return {is_redis ? EngineType::redis : EngineType::memory, "map_broker", &own.redis};
  }
  const Engine& broker = config.effective_broker();
  const Engine& presence = config.effective_presence_manager();
  if (broker.type == EngineType::nats && presence.type == EngineType::redis) {
    return {presence.type, config.presence_manager.enabled ? "presence_manager" : "engine",
            &presence.redis};
  }
  return {broker.type, config.broker.enabled ? "broker" : "engine", &broker.redis};
}

}  // namespace gyre::config
