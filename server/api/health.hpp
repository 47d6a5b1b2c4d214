#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/sections/monitoring.hpp"
#include "server/api/settings.hpp"
#include "server/http/router.hpp"
#include "server/runtime/reloadable.hpp"

namespace gyre {

/// If they are enabled, serves the probes for a live process and for a node that can deliver.
/// `trouble` says why it cannot, and is called on every loop. Borrows `settings`.
void add_health_routes(Router& router, const config::Health& config,
                       const Reloadable<ApiSettings>& settings,
                       std::function<std::optional<std::string>()> trouble);

}  // namespace gyre
