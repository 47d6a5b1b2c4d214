#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "config/schema/report.hpp"

/// What a running server can take over from a newer configuration.
namespace gyre::config {

/// Whether a change to the option, or to the named list, takes effect without a restart.
bool reloads(std::string_view key);

/// One difference between two configurations. It holds no value, since that could be a secret.
struct Change {
  std::string key;       ///< Of an option, or of an item of a named list.
  std::string_view how;  ///< "changed"; for an item, "added" or "removed".
};

struct Reload {
  Config config;  ///< To run from now on.
  std::vector<Change> applied;
  std::vector<Change> awaiting_restart;
};

/// Whether the server has set up the proxy with this key, and so keeps its definition.
using ProxyInUse = std::function<bool(const std::string& key)>;

/// Lays what reloads of `wanted` over `running`. Both are valid; if their mixture is not, `report`
/// gets the errors.
[[nodiscard]] Reload plan_reload(Config running, Config wanted, const ProxyInUse& in_use,
                                 Report& report);

}  // namespace gyre::config
