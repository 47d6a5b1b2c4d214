#pragma once

#include "server/api/context.hpp"
#include "server/http/connections.hpp"
#include "server/http/router.hpp"

namespace gyre {

/// Serves the server API under `http_api.handler_prefix`: a route for each method, `batch`,
/// `trace`, and the legacy route at the prefix itself. If `http_api.disabled`, it only makes this
/// node answer the questions of other nodes.
void add_api_routes(Router& router, ApiContext context, const config::HttpApi& settings,
                    Connections& connections);

}  // namespace gyre
