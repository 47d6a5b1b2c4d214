#pragma once

#include "server/http/router.hpp"
#include "server/transport/context.hpp"

// The client endpoints. Each function adds only the routes that the configuration enables.

namespace gyre {

/// WebSocket, two-way and one-way.
void add_websocket_routes(Router& router, const TransportContext& node);

/// SSE and HTTP streaming, two-way and one-way. Two-way streams get their commands from the
/// emulation route, on this node or another.
void add_stream_routes(Router& router, const TransportContext& node);

/// /connection/init, which lets a browser open its TCP and TLS connection early.
void add_init_route(Router& router, const TransportContext& node);

}  // namespace gyre
