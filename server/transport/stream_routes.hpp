#pragma once

#include "server/http/router.hpp"
#include "server/transport/context.hpp"

namespace gyre {

/// Serves SSE and HTTP streaming, two-way and one-way, each if it is switched on; and the emulation
/// endpoint if a two-way one is.
void add_stream_routes(Router& router, const TransportContext& node);

}  // namespace gyre
