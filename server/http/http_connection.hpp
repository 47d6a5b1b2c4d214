#pragma once

#include <memory>

#include "server/http/connections.hpp"
#include "server/http/router.hpp"
#include "server/net/socket.hpp"

namespace gyre {

/// Answers the HTTP/1 requests on `socket`, one at a time, until it closes or a route takes it
/// over. Borrows the router. Until its first request, the budget counts the socket as `kind`.
void serve_http(Connections& connections, Loop& loop, const Router& router,
                std::unique_ptr<Socket> socket,
                ConnectionBudget::Kind kind = ConnectionBudget::Kind::pending);

}  // namespace gyre
