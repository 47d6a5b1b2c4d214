#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "config/schema/report.hpp"

/// What a running server can take over from a newer configuration.
namespace gyre::config {

/// One difference between two configurations. It holds no value, since that could be a secret.
struct Change {
  std::string key;       ///< The key of an option, or of an item of a named list.
  std::string_view how;  ///< "changed", or for an item "added" or "removed".
};

struct ReloadPlan {
  Config config;  ///< What the server runs with from now on.
  std::vector<Change> applied;
  std::vector<Change> awaiting_restart;
};

/// Whether the server has set up the proxy with this key, and so keeps its definition.
using ProxyInUse = std::function<bool(const std::string& key)>;

/// Gives the options of `running` that reload their values from `wanted`. Both must be valid. If
/// the result is not, `report` gets the errors.
[[nodiscard]] ReloadPlan plan_reload(Config running, Config wanted, const ProxyInUse& in_use,
                                     Report& report);

}  // namespace gyre::config
