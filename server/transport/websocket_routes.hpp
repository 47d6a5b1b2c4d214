#pragma once

#include "server/http/router.hpp"
#include "server/transport/context.hpp"

namespace gyre {

/// Serves the two-way and the one-way WebSocket endpoint, each if it is switched on.
void add_websocket_routes(Router& router, const TransportContext& node);

}  // namespace gyre
