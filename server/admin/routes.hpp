#pragma once

#include "server/api/context.hpp"
#include "server/http/connections.hpp"
#include "server/http/router.hpp"

namespace gyre {

/// Serves the admin page under `admin.handler_prefix`, with Centrifugo's three admin routes and the
/// routes that only this page uses. Unless `admin.enabled`, it only makes this node answer the
/// questions of other nodes.
///
/// Ownership: borrows the parts. The router outlives the connections.
void add_admin_routes(Router& router, ApiContext context, const ApiSettings& at_start, Hub& hub,
                      Connections& connections);

}  // namespace gyre
