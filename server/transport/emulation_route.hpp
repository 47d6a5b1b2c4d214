#pragma once

#include <memory>

#include "server/http/router.hpp"
#include "server/transport/context.hpp"
#include "server/transport/emulation.hpp"

namespace gyre {

/// Takes the commands of two-way streams, by HTTP and from other nodes, to their sessions.
/// The HTTP endpoint is served only if such a stream is switched on.
void add_emulation_route(Router& router, const TransportContext& node,
                         const std::shared_ptr<Inboxes>& inboxes);

}  // namespace gyre
