#pragma once

#include <memory>

#include "server/net/evicting_quota.hpp"
#include "server/net/handshake_queue.hpp"
#include "server/net/socket.hpp"
#include "server/net/tls_context.hpp"

namespace gyre {

/// The server side of TLS over `inner`, on the loop of `handshakes`. It becomes readable only
/// after the handshake. If that is refused or fails, read() reports the end of the stream. A write
/// is encrypted and sent at once, and an idle socket holds no buffer.
///
/// Borrows `unfinished_input`, which is charged while a long record has only partly arrived.
std::unique_ptr<Socket> make_tls_socket(std::shared_ptr<HandshakeQueue> handshakes,
                                        EvictingQuota& unfinished_input, TlsContext context,
                                        std::unique_ptr<Socket> inner);

}  // namespace gyre
