#pragma once

#include <memory>

#include "server/http/socket.hpp"
#include "server/http/tls_context.hpp"

namespace gyre {

/// The server's end of TLS over `inner`. The handshake happens during the first read. A write is
/// encrypted at once and goes out with one call, and an idle socket holds no buffer.
std::unique_ptr<Socket> make_tls_socket(Loop& loop, const TlsContext& context,
                                        std::unique_ptr<Socket> inner);

}  // namespace gyre
