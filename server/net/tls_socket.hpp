#pragma once

#include <memory>

#include "server/net/evicting_quota.hpp"
#include "server/net/handshake_queue.hpp"
#include "server/net/socket.hpp"
#include "server/net/tls_context.hpp"

namespace gyre {

/// The server's end of TLS over `inner`, on the loop of `handshakes`. The handshake happens during
/// the first read, which ends the stream if it is refused. A write is encrypted at once and goes
/// out with one call, and an idle socket holds no buffer.
///
/// Borrows `unfinished_input`, which is charged for a long record while the rest of it is awaited.
std::unique_ptr<Socket> make_tls_socket(std::shared_ptr<HandshakeQueue> handshakes,
                                        EvictingQuota& unfinished_input, TlsContext context,
                                        std::unique_ptr<Socket> inner);

}  // namespace gyre
