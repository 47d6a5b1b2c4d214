#pragma once

#include <string>
#include <vector>

#include "config/sections/channel.hpp"
#include "config/sections/engine.hpp"
#include "config/sections/nats.hpp"
#include "server/cluster/messages.hpp"

namespace gyre::cluster {

using SharedSettings = std::vector<SharedSetting>;

/// Returns the settings that must be equal on all nodes, or messages would be lost. None is a
/// secret. They do not say which server each shard is, because an address cannot show that.
/// CompatibilityCheck finds it out.
SharedSettings shared_settings_of(const config::Engine& broker, const config::Engine& presence,
                                  const config::Nats& nats, const config::Channel& channel);

/// One more of them, for a node that has maps. `redis` counts only if it is the store.
SharedSetting map_store_setting(config::EngineType type, const config::Redis& redis);

/// Returns a sentence for each setting that both sides have, with different values. A setting that
/// only one side has, such as that of a new namespace, is ignored. With `rolling`, so is one that
/// has `may_roll` on both sides.
std::vector<std::string> differences(const SharedSettings& here, const SharedSettings& there,
                                     bool rolling);

}  // namespace gyre::cluster
