#pragma once

#include <memory>

#include "server/http/router.hpp"
#include "server/transport/context.hpp"

// The client endpoints. Each function adds only the routes that the configuration enables.

namespace gyre {

class EmulationInboxes;

/// WebSocket, two-way and one-way.
void add_websocket_routes(Router& router, const TransportContext& node);

/// SSE and HTTP streaming, two-way and one-way. It also calls add_emulation_route().
void add_stream_routes(Router& router, const TransportContext& node);

/// Delivers the commands of two-way streams to their sessions, from HTTP and from other nodes.
void add_emulation_route(Router& router, const TransportContext& node,
                         const std::shared_ptr<EmulationInboxes>& inboxes);

/// /connection/init, which lets a browser open its TCP and TLS connection early.
void add_init_route(Router& router, const TransportContext& node);

}  // namespace gyre
