#pragma once

#include "server/http/router.hpp"
#include "server/transport/context.hpp"

namespace gyre {

/// Serves /connection/init, with which a browser opens a connection early, if it is switched on.
void add_init_route(Router& router, const TransportContext& node);

}  // namespace gyre
