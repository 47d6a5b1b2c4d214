#pragma once

#include <string>

#include "config/config.hpp"

namespace gyre::config {

bool has_maps(const Channel& channel);

/// Where maps are kept.
struct MapStorage {
  EngineType type;      ///< `nats` means nowhere.
  std::string section;  ///< The key of the section that decides it, such as `engine`.
  const Redis* redis;   ///< That section's.
};

MapStorage map_storage_of(const Config& config);

}  // namespace gyre::config
