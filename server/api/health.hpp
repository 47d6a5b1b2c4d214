#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/sections/monitoring.hpp"
#include "server/api/settings.hpp"
#include "server/http/router.hpp"
#include "server/runtime/reloadable.hpp"

namespace gyre {

/// If `config` enables them, adds the liveness and readiness probes. `unhealthy_reason` says
/// why the node cannot deliver, if it cannot, and may be called on any loop. Borrows `settings`.
void add_health_routes(Router& router, const config::Health& config,
                       const Reloadable<ApiSettings>& settings,
                       std::function<std::optional<std::string>()> unhealthy_reason);

}  // namespace gyre
